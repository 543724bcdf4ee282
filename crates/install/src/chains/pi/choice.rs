//! Which of a board's models an install serves.

use anyhow::{Context, Result, ensure};
use pmuboot_boards::pi::{Group, Pi};

use super::fitness;
use super::start::Card;
use crate::error::{Instead, Refusal};
use crate::job::Site;
use crate::plan::Plan;

/// The card as each group of models reads it that can be served. First comes the one that must be: the
/// machine's own, or else the first that the card is for.
pub fn cards<'a>(
    site: &'a Site,
    models: &'static Pi,
    text: &[u8],
    plan: &mut Plan,
    check: impl Fn(&Card) -> Result<()>,
) -> Result<Vec<Card<'a>>> {
    let own = own_group(site, models)?;
    let mut groups: Vec<_> = models.groups.iter().collect();
    groups.sort_by_key(|group| own.is_none_or(|own| own.name != group.name));
    let (mut cards, mut first_absence) = (Vec::new(), None);
    for group in groups {
        let card = Card::read(&site.folder, text, models, group)?;
        let verdict = if let Some(stub) = fitness::boot_loader_stub(&card)? {
            let cause = format!(
                "{stub} is a whole boot loader, and pmuboot in its place would not start what it does"
            );
            Err(Refusal { cause, instead: Instead::Behind }.into())
        } else if let Some(cause) = fitness::why_not_for(&card, site.board)? {
            let absence = format!("this card would not boot a {}: {cause}", group.name);
            ensure!(own.is_none() || !cards.is_empty(), absence);
            first_absence.get_or_insert(absence);
            continue;
        } else {
            fitness::check_start(&card, site.board).and_then(|()| check(&card))
        };
        match verdict {
            Ok(()) => cards.push(card),
            Err(error) if cards.is_empty() => return Err(error),
            Err(error) => {
                plan.note(format!("the {} is left as it is: {}", group.name, Refusal::from(error).cause))
            }
        }
    }
    fitness::note_doubts(
        cards.first().with_context(|| first_absence.unwrap_or_default())?,
        site.board,
        plan,
    )?;
    Ok(cards)
}

/// The group of the machine that the system runs on, if that has this board's SoC.
fn own_group(site: &Site, models: &Pi) -> Result<Option<&'static Group>> {
    let compatibles = site.system.map(|system| system.compatibles()).unwrap_or_default();
    if !compatibles.iter().any(|name| site.board.compatibles.contains(&name.as_str())) {
        return Ok(None);
    }
    let group = models.group_of(compatibles);
    group.map(Some).with_context(|| format!("config.txt has no filter for {} alone", compatibles[0]))
}
