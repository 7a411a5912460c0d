//! Draws a pipeline's timeline for the HTML page: a band for each warp group, and time from left to right.

use maud::{Markup, html};

use crate::report::picture::{Bar, BarKind, Row, Timeline};

/// In the drawing's units, which are about a pixel each.
const WIDTH: f32 = 960.0;
const TRACK: u32 = 20;
const LETTER: f32 = 6.2;

const KINDS: [(BarKind, &str, &str); 5] = [
    (BarKind::Copy, "copy", "copy in flight"),
    (BarKind::Product, "product", "matrix operation in flight"),
    (BarKind::Wait, "wait", "wait"),
    (BarKind::Arrival, "arrival", "arrival"),
    (BarKind::Stuck, "stuck", "wait that never ends"),
];

pub fn legend() -> Markup {
    html! {
        h3 { "Each warp group's timeline" }
        div .faint {
            @for (_, class, meaning) in KINDS { span class=(class) { "■" } " " (meaning) " " }
            span .conflict { "□" } " part of this finding"
        }
        div .faint {
            "The order of one simulated run, from left to right. An operation is in flight until a wait sees its end; "
            code { "full[1] #2" } " is phase 2 of that barrier. Point at a bar for its line."
        }
    }
}

pub fn draw(title: &str, timeline: &Timeline) -> Markup {
    html! {
        h3 {
            (title)
            @if timeline.shown < timeline.total { " " span .faint { "(" (timeline.shown) " of " (timeline.total) " events)" } }
        }
        div .timeline { @for row in &timeline.rows { (band(row, WIDTH / timeline.columns.max(1) as f32)) } }
    }
}

fn band(row: &Row, column: f32) -> Markup {
    let height = TRACK * row.bars.iter().map(|bar| bar.track.saturating_add(1)).max().unwrap_or(1).min(64);
    html! {
        figure {
            figcaption { (row.name) }
            svg viewBox=(format!("0 0 {WIDTH} {height}")) role="img" aria-label=(format!("the timeline of {}", row.name)) {
                @for it in &row.bars { (bar(it, column)) }
            }
        }
    }
}

fn bar(bar: &Bar, column: f32) -> Markup {
    let (x, y, width) =
        (bar.span.start as f32 * column, bar.track.min(64) * TRACK, bar.span.len() as f32 * column - 1.0);
    let class = KINDS.iter().find(|(kind, ..)| *kind == bar.kind).map_or("", |(_, class, _)| class);
    html! {
        g {
            title { (bar.title) }
            rect .(class) .marked[bar.is_marked] x=(format!("{x:.1}")) y=(y + 2) width=(format!("{width:.1}")) height=(TRACK - 4) rx="3" {}
            @if bar.text.len() as f32 * LETTER + 6.0 <= width { text x=(format!("{:.1}", x + 4.0)) y=(y + 14) { (bar.text) } }
        }
    }
}
