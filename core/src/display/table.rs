//! Rows as columns of text, whatever a cell holds.

use super::visible;
use crate::prelude::*;
use unicode_width::UnicodeWidthStr;

const GAP: &str = "  ";

pub struct Table {
    columns: Vec<Column>,
}

struct Column {
    /// The heading comes first.
    cells: Vec<String>,
    is_right_aligned: bool,
}

impl Column {
    fn width(&self) -> usize {
        self.cells.iter().map(|cell| cell.width()).max().unwrap_or(0)
    }
}

impl Table {
    pub fn new(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Self {
        let column = |it: &&str| Column { cells: vec![it.to_string()], is_right_aligned: false };
        let mut columns = Vec::from_iter(headings.iter().map(column));
        for row in rows {
            columns.iter_mut().zip(row).for_each(|(it, cell)| it.cells.push(visible(&cell)));
        }
        Self { columns }
    }

    fn column(&mut self, heading: &str) -> Option<&mut Column> {
        self.columns.iter_mut().find(|it| it.cells[0] == heading)
    }

    pub fn align_right(&mut self, heading: &str) {
        self.column(heading).into_iter().for_each(|it| it.is_right_aligned = true);
    }

    /// Takes a column out, and gives its cells.
    pub fn remove(&mut self, heading: &str) -> Vec<String> {
        let removed = self.columns.extract_if(.., |it| it.cells[0] == heading);
        removed.flat_map(|it| it.cells.into_iter().skip(1)).collect()
    }

    /// Takes out a column that says the same in every row, and gives what it said.
    pub fn remove_if_uniform(&mut self, heading: &str) -> Option<String> {
        let is_uniform = self.column(heading)?.cells[1..].windows(2).all(|it| it[0] == it[1]);
        is_uniform.then(|| self.remove(heading).pop())?
    }

    pub fn rewrite(&mut self, heading: &str, change: impl Fn(&str) -> String) {
        let cells = self.column(heading).into_iter().flat_map(|it| &mut it.cells[1..]);
        cells.for_each(|cell| *cell = change(cell));
    }

    /// Cuts one column's cells until the table fits, or they are too short to be of use.
    pub fn squeeze(&mut self, heading: &str, width: usize) {
        let excess = self.width().saturating_sub(width);
        let Some(column) = self.column(heading) else { return };
        let room = column.width().saturating_sub(excess).max(8);
        self.rewrite(heading, |cell| {
            let mut cut = String::from(cell);
            while cell.width() > room && cut.width() >= room {
                cut.pop();
            }
            if cut == cell { cut } else { cut + "…" }
        });
    }

    pub fn width(&self) -> usize {
        self.columns.iter().map(|it| it.width() + GAP.len()).sum::<usize>() - GAP.len()
    }

    /// The headings, and then each row.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![String::new(); self.columns[0].cells.len()];
        for column in &self.columns {
            let width = column.width();
            for (line, cell) in lines.iter_mut().zip(&column.cells) {
                let padding = " ".repeat(width - cell.width());
                match column.is_right_aligned {
                    true => line.extend([&padding, cell, GAP]),
                    false => line.extend([cell, &padding, GAP]),
                }
            }
        }
        lines.iter().map(|line| line.trim_end().into()).collect()
    }
}
