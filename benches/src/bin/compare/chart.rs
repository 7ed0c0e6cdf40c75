//! The README's chart: for each workload, bars scaled to its slowest contestant.

use crate::race::Row;

const BARS: [(&str, &str); 5] = [
    ("stormgate", "#0b62d6"),
    ("governor + ahash", "#8c959f"),
    ("governor", "#8c959f"),
    ("pingora-limits", "#8c959f"),
    ("bare", "#d0d7de"),
];
const PANELS: [&str; 8] = [
    "4,096 JIDs",
    "4,096 u64 keys",
    "4,096 JIDs, sparse calls",
    "Zipf JIDs, 5% newcomers",
    "2 threads, one refused JID",
    "Flood at 30 times the capacity",
    "1M JIDs",
    "1M JIDs, batches of 256",
];
const PANEL_WIDTH: usize = 400;
const PANEL_HEIGHT: usize = 131;
const LONGEST_BAR: f64 = 200.0;

pub fn draw(rows: &[Row]) -> String {
    let rows = PANELS.map(|work| rows.iter().find(|row| row.work == work).expect("a workload"));
    let (width, height) = (2 * PANEL_WIDTH + 20, rows.len().div_ceil(2) * PANEL_HEIGHT + 48);
    let panels: String = rows.iter().enumerate().map(|(index, row)| panel(index, row)).collect();
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="24">Nanoseconds a call on synthetic keys; shorter is better. Bare is one hash, one clock read and one word.</text>
{panels}</svg>
"##
    )
}

fn panel(index: usize, row: &Row) -> String {
    let (left, top) = (16 + index % 2 * PANEL_WIDTH, 56 + index / 2 * PANEL_HEIGHT);
    let times = BARS.map(|(name, _)| row.score(name).map_or(0.0, |score| score.nanos));
    let slowest = times.into_iter().fold(0.0, f64::max);
    let mut svg = format!(
        r#"<g transform="translate({left} {top})"><text font-weight="bold">{}</text>"#,
        row.work
    );
    for (line, ((name, colour), nanos)) in BARS.into_iter().zip(times).enumerate() {
        let (y, length) = (20 + line * 19, nanos / slowest * LONGEST_BAR);
        svg += &format!(
            r#"
<text y="{y}">{name}</text><rect x="125" y="{}" width="{length:.0}" height="14" fill="{colour}"/><text x="{:.0}" y="{y}">{nanos:.0}</text>"#,
            y - 12,
            length + 131.0,
        );
    }
    svg + "</g>\n"
}
