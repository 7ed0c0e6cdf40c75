//! The chart as a picture: a panel for each quota, beside the keys that it hit hardest.

use anyhow::Result;
use indicatif::HumanCount;
use plotters::coord::Shift;
use plotters::prelude::*;

use super::findings::Report;
use crate::log::DAY;
use crate::replay::Outcome;
use crate::replay::timeline::round_lengths;
use crate::show;

const CHART_WIDTH: u32 = 760;
const LIST_WIDTH: u32 = 340;
const HEADLINE_HEIGHT: u32 = 48;
const PANEL_HEIGHT: u32 = 300;
/// As many keys, and as many characters of each, as fit beside the chart.
const LISTED_KEYS: usize = 6;
const KEY_WIDTH: usize = 42;

// Told apart by lightness too, for colour-blind readers and for print.
const OFFERED: RGBColor = RGBColor(0xf5, 0xb0, 0x6e);
const GRANTED: RGBColor = RGBColor(0x1f, 0x5f, 0x9e);
const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
const FAINT: RGBColor = RGBColor(0x66, 0x66, 0x66);
const GRID: RGBColor = RGBColor(0xe6, 0xe6, 0xe6);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

fn font(size: u32, colour: &'static RGBColor) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(colour)
}

pub fn write(report: &Report) -> Result<String> {
    let mut svg = String::new();
    let height = HEADLINE_HEIGHT + PANEL_HEIGHT * report.outcomes.len() as u32;
    let page = SVGBackend::with_string(&mut svg, (CHART_WIDTH + LIST_WIDTH, height));
    draw(report, page.into_drawing_area())?;
    Ok(svg)
}

fn draw(report: &Report, page: Area) -> Result<()> {
    page.fill(&WHITE)?;
    let headline = match report.log.skipped {
        0 => report.headline(),
        lines => format!("{}, with {} skipped", report.headline(), show::counted(lines, "line")),
    };
    page.draw_text(&headline, &font(18, &FAINT), (20, 18))?;
    let panels = page.split_vertically(HEADLINE_HEIGHT).1.split_evenly((report.outcomes.len(), 1));
    // One scale for all, so that the panels can be compared.
    let highest = report.outcomes.iter().map(|outcome| outcome.timeline.highest()).max();
    for (outcome, panel) in report.outcomes.iter().zip(panels) {
        let capacity = HumanCount(outcome.capacity);
        let title = format!("{}, and needs a capacity of {capacity}", report.verdict(outcome));
        panel.draw_text(&title, &font(21, &INK), (20, 8))?;
        let (left, right) = panel.margin(38, 0, 0, 0).split_horizontally(CHART_WIDTH);
        chart(report, outcome, highest.unwrap_or(1), &left)?;
        hardest_hit(report, outcome, &right)?;
    }
    Ok(page.present()?)
}

fn chart(report: &Report, outcome: &Outcome, highest: u64, area: &Area) -> Result<()> {
    let timeline = &outcome.timeline;
    area.draw_text(&report.chart_unit(outcome), &font(15, &FAINT), (20, 4))?;
    for (name, colour, x) in [("offered", OFFERED, 560), ("granted", GRANTED, 650)] {
        area.draw(&Rectangle::new([(x, 3), (x + 12, 15)], colour.filled()))?;
        area.draw_text(name, &font(15, &INK), (x + 18, 4))?;
    }

    let steps = timeline.offered.len();
    let (ticks, between_ticks) = ticks(report, outcome);
    let with_date = report.log.span() >= DAY;
    let top = highest.saturating_add(highest.div_ceil(20));
    let mut chart = ChartBuilder::on(area)
        .margin_top(26)
        .margin_right(40)
        .x_label_area_size(40)
        .y_label_area_size(36 + 7 * HumanCount(top).to_string().len() as u32)
        .build_cartesian_2d((0..steps).with_key_points(ticks), 0.0..top as f64)?;
    chart
        .configure_mesh()
        .disable_x_mesh()
        .y_labels(5.min(top as usize))
        .max_light_lines(0)
        .bold_line_style(GRID)
        .axis_style(FAINT)
        .label_style(font(15, &FAINT))
        .x_label_formatter(&|index| {
            report.moment(report.step_start(outcome, *index), between_ticks, with_date)
        })
        .y_label_formatter(&|tokens| HumanCount(*tokens as u64).to_string())
        .draw()?;
    let outline = |values: &[u64]| {
        let corners = (0..).zip(values).flat_map(|(x, y)| [(x, *y as f64), (x + 1, *y as f64)]);
        [(0, 0.0)].into_iter().chain(corners).chain([(steps, 0.0)]).collect::<Vec<_>>()
    };
    chart.draw_series([
        Polygon::new(outline(&timeline.offered), OFFERED),
        Polygon::new(outline(&timeline.granted), GRANTED),
    ])?;
    // Grants that waited can stand higher than the offers of their step, and would hide them.
    chart.draw_series([PathElement::new(outline(&timeline.offered), OFFERED)])?;
    Ok(())
}

/// The few steps that begin at a round time, and how far apart they are.
fn ticks(report: &Report, outcome: &Outcome) -> (Vec<usize>, u64) {
    let (step, steps) = (outcome.timeline.step, outcome.timeline.offered.len());
    let is_sparse = |length: &u64| length.is_multiple_of(step) && length / step * 6 >= steps as u64;
    let length = round_lengths().find(is_sparse).unwrap_or(step);
    let is_round =
        |index: &usize| i128::from(report.step_start(outcome, *index)) % i128::from(length) == 0;
    ((0..=steps).filter(is_round).collect(), length)
}

fn hardest_hit(report: &Report, outcome: &Outcome, area: &Area) -> Result<()> {
    if !outcome.hardest_hit.is_empty() {
        area.draw_text("Hit hardest", &font(15, &FAINT), (0, 4))?;
    }
    for ((key, tally), y) in outcome.hardest_hit.iter().take(LISTED_KEYS).zip((28..).step_by(36)) {
        let mut key = show::inert(report.key(*key));
        if let Some((cut, _)) = key.char_indices().nth(KEY_WIDTH) {
            key.replace_range(cut.., "…");
        }
        area.draw_text(&key, &("monospace", 15).into_font().color(&INK), (0, y))?;
        let refused =
            format!("{} of {} refused", HumanCount(tally.refused), HumanCount(tally.requests));
        area.draw_text(&refused, &font(14, &FAINT), (0, y + 15))?;
    }
    Ok(())
}
