//! The report for people: plain text, with no colours, so that it can be pasted anywhere.

use comfy_table::{CellAlignment, Table, presets};
use indicatif::HumanCount;
use textplots::{Chart, Plot, Shape};

use super::code;
use super::findings::Report;
use crate::replay::Outcome;
use crate::replay::timeline::MOST_STEPS;
use crate::show;

/// In dots, of which a character has 2 by 4.
const CHART_WIDTH: usize = 2 * MOST_STEPS;
const CHART_HEIGHT: u64 = 31;

pub fn write(report: &Report) -> String {
    let mut parts = vec![format!("{}.", report.headline())];
    parts.push(report.log.warnings.join("\n"));
    parts.push(summary(report));
    parts.push(delays(report));
    // Of several suggestions, only the choice is shown in full.
    let in_full = if report.spare.is_some() { 1 } else { report.outcomes.len() };
    for outcome in &report.outcomes[..in_full] {
        parts.push(format!("{}.", report.verdict(outcome)));
        parts.push(hardest_hit(report, outcome));
        parts.push(chart(report, outcome));
    }
    parts.push(report.log.notes.join("\n"));
    if let (Some(spare), Some(choice)) = (report.spare, report.outcomes.first()) {
        let quota = report.quota(choice.quota);
        parts.push(format!("To spare {spare} of the keys, use {quota}:"));
        parts.push(code::lines(choice.quota, choice.capacity, report.waiting).trim_end().into());
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

/// Nothing if it has no rows. All but the first column are numbers.
fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header).add_rows(rows);
    table
        .column_iter_mut()
        .skip(1)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    if table.is_empty() { String::new() } else { table.trim_fmt() }
}

fn share(part: u64, whole: u64) -> String {
    format!("{} ({})", HumanCount(part), show::percent(part, whole))
}

fn summary(report: &Report) -> String {
    let tokens = report.log.has_costs.then(|| report.tokens());
    let mut header = vec!["Quota", "Requests refused", "Keys refused", "Capacity needed"];
    header.extend(tokens.map(|_| "Tokens refused"));
    let rows = report.outcomes.iter().map(|outcome| {
        let mut row = vec![
            report.quota(outcome.quota),
            share(outcome.refused, report.events()),
            share(outcome.keys_refused, report.keys()),
            HumanCount(outcome.capacity).to_string(),
        ];
        row.extend(tokens.map(|tokens| share(outcome.tokens_refused, tokens)));
        row
    });
    table(&header, rows)
}

fn delays(report: &Report) -> String {
    let rows = report.outcomes.iter().filter_map(|outcome| {
        let delays = outcome.delays?;
        let mut row = vec![report.quota(outcome.quota), share(delays.count, report.events())];
        row.extend([delays.p50, delays.p90, delays.p99, delays.max].map(show::duration));
        Some(row)
    });
    table(&["Quota", "Requests delayed", "p50", "p90", "p99", "Longest"], rows)
}

fn hardest_hit(report: &Report, outcome: &Outcome) -> String {
    let rows = outcome.hardest_hit.iter().map(|(key, tally)| {
        let requests = HumanCount(tally.requests).to_string();
        vec![show::inert(report.key(*key)), requests, share(tally.refused, tally.requests)]
    });
    table(&["Hit hardest", "Requests", "Refused"], rows)
}

/// Granted is solid and offered is an outline, so what was refused is the hollow between them.
fn chart(report: &Report, outcome: &Outcome) -> String {
    let timeline = &outcome.timeline;
    let (steps, highest) = (timeline.offered.len(), timeline.highest());
    let height = |values: &[u64], x: usize| {
        let value = u128::from(values[x / 2 * steps / MOST_STEPS]);
        (value * u128::from(CHART_HEIGHT)).div_ceil(highest.into()) as u64
    };
    let mut dots = Vec::new();
    for x in 0..CHART_WIDTH {
        let offered = |x| height(&timeline.offered, x);
        let beside = offered(x.saturating_sub(1)).min(offered((x + 1).min(CHART_WIDTH - 1)));
        let column = (0..=height(&timeline.granted, x)).chain(beside.min(offered(x))..=offered(x));
        dots.extend(column.map(|y| (x as f32, y as f32)));
    }
    let dots = Shape::Points(&dots);
    let (right, top) = (CHART_WIDTH as u32 - 1, CHART_HEIGHT as u32);
    let mut chart = Chart::new_with_y_range(right, top, 0.0, right as f32, 0.0, top as f32);
    let chart = chart.lineplot(&dots);
    chart.figures();

    let highest = HumanCount(highest).to_string();
    let (frame, margin) = (chart.frame(), highest.len());
    let mut lines = vec![format!(" {}: offered ⡏⢹  granted ⣿⣿", report.chart_unit(outcome))];
    let last_row = frame.lines().count() - 1;
    for (index, row) in frame.lines().enumerate() {
        let label = if index == 0 {
            &highest
        } else if index == last_row {
            "0"
        } else {
            ""
        };
        lines.push(format!(" {label:>margin$} │{}", row.trim_end()));
    }
    let [from, to] = [0, steps]
        .map(|index| report.moment(report.step_start(outcome, index), timeline.step, true));
    let gap = MOST_STEPS.saturating_sub(from.len());
    lines.push(format!(" {:margin$}  {from}{to:>gap$}", ""));
    lines.join("\n")
}
