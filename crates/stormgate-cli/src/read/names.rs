//! Finds a column by the name that the user typed.

use anyhow::{Result, bail};

use crate::show;

/// The letters and digits, in lower case: "Client IP" is `client_ip`.
pub fn loose(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The columns that match `wanted` most closely.
pub fn matches(wanted: &str, columns: &[impl AsRef<str>]) -> Vec<usize> {
    let forms: [fn(&str) -> String; 3] = [str::to_owned, str::to_lowercase, loose];
    let found = forms.into_iter().map(|form| {
        let wanted = form(wanted.trim());
        let is_it = |index: &usize| !wanted.is_empty() && form(columns[*index].as_ref()) == wanted;
        (0..columns.len()).filter(is_it).collect::<Vec<_>>()
    });
    found.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
}

/// The one column called `wanted`. `noun` is what the format calls a column.
pub fn find(wanted: &str, columns: &[impl AsRef<str>], noun: &str) -> Result<usize> {
    let wanted_shown = show::inert(wanted);
    match matches(wanted, columns)[..] {
        [index] => Ok(index),
        [] => bail!("there is no {noun} \"{wanted_shown}\". The {noun}s are {}", listed(columns)),
        _ => bail!("more than one {noun} is called \"{wanted_shown}\": {}", listed(columns)),
    }
}

pub fn listed(columns: &[impl AsRef<str>]) -> String {
    show::list(columns.iter().map(AsRef::as_ref).filter(|name| !name.is_empty()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_spelling_wins() {
        let columns = ["id", "ID", "_id", "Client IP", "Größe", ""];
        let found =
            ["ID", "Id", "_ID", "client_ip", "GRÖßE", "-"].map(|name| matches(name, &columns));
        assert_eq!(found, [&[1][..], &[0, 1], &[2], &[3], &[4], &[]]);
    }
}
