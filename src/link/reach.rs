//! Decides whether a provider may call code that was compiled in the layers.
//!
//! In a plain program the headers and the provider are one object. Here they are several, which is
//! only the same if the code that the provider can reach has all that it needs, and holds no second
//! copy of anything whose identity matters.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Object;
use super::object::Reference;

/// The lowest layer whose code this provider must not use, and why.
#[derive(Debug)]
pub struct Conflict {
    pub layer: usize,
    pub reason: String,
}

/// The layers to load, in order. `wanted` is what the support libraries need, and `is_outside` says
/// what they and the runtime define. `literals` has the [`stem`] of each string whose address matters.
pub fn layers_needed(
    provider: &Object,
    wanted: &[String],
    layers: &[Option<Arc<Object>>],
    literals: &[&str],
    is_outside: &dyn Fn(&str) -> bool,
) -> Result<Vec<usize>, Conflict> {
    let layers: Vec<_> =
        layers.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_deref()?))).collect();
    let definitions = |name: &str| -> Vec<_> {
        let find = |(at, layer): &(usize, &'_ Object)| Some((*at, *layer.exported.get(name)?));
        layers.iter().filter_map(find).collect()
    };
    let object = |at: usize| layers[layers.partition_point(|(other, _)| *other < at)].1;
    let conflict = |layer, what: &str, name: &str| {
        Err(Conflict { layer, reason: format!("{what} `{}`", super::demangle(name)) })
    };
    let own =
        provider.symbols.iter().filter(|symbol| symbol.is_private && symbol.section.is_some());
    let mut owners: HashMap<&str, Option<usize>> =
        own.map(|symbol| (&*symbol.name, None)).collect();

    let mut pending = Vec::new();
    let bind = |name: &str, pending: &mut Vec<_>| {
        let found = definitions(name);
        for &(at, section) in &found {
            let is_lazy = name.starts_with("_ZZ") || name.starts_with("_ZGVZ");
            if object(at).sections[section].is_mutable
                && !is_lazy
                && object(at).start_up.initialized.contains(name)
            {
                return conflict(at, "would skip the initializer of", name).map(|()| false);
            }
            pending.push((at, section));
        }
        Ok(!found.is_empty())
    };
    for symbol in provider.symbols.iter().filter(|symbol| symbol.is_needed()) {
        let hides = |(_, layer): &&(usize, &Object)| {
            layer.symbols.iter().any(|it| it.section.is_some() && it.name == symbol.name)
        };
        if symbol.is_private
            && let Some((at, _)) = layers.iter().find(hides)
        {
            return conflict(*at, "hides", &symbol.name).map(|()| Vec::new());
        }
        bind(&symbol.name, &mut pending)?;
    }
    for name in wanted.iter().filter(|name| !provider.exports(name) && !is_outside(name)) {
        bind(name, &mut pending)?;
    }

    let mut reached = HashSet::new();
    while let Some((at, section)) = pending.pop() {
        if !reached.insert((at, section)) {
            continue;
        }
        for &Reference { symbol, is_call, .. } in &object(at).sections[section].references {
            let symbol = &object(at).symbols[symbol];
            let refuse = |what, name| conflict(at, what, name).map(|()| Vec::new());
            match symbol.section.filter(|_| symbol.is_private) {
                Some(target) => {
                    let private = &object(at).sections[target];
                    let name = private.private_name.as_deref();
                    let is_only_called = private.is_code && is_call;
                    let is_shared = |name| *owners.entry(name).or_insert(Some(at)) != Some(at);
                    if private.is_mutable
                        || (!is_only_called && target != section && name.is_some_and(is_shared))
                    {
                        return refuse("has its own copy of", name.unwrap_or("a static variable"));
                    }
                    pending.push((at, target));
                }
                None if symbol.section.is_none() && !symbol.is_needed() => {}
                None if symbol.is_private => return refuse("needs the hidden", &symbol.name),
                None if provider.exports(&symbol.name) => {}
                None if owners.get(&*symbol.name) == Some(&None) => {
                    return refuse("needs the private", &symbol.name);
                }
                None => {
                    if !bind(&symbol.name, &mut pending)?
                        && !symbol.is_weak
                        && !is_outside(&symbol.name)
                    {
                        return refuse("needs the undefined", &symbol.name);
                    }
                }
            }
        }
    }

    // Exception tables refer to types in ways that the graph does not show, so a layer brings
    // along every layer that defines anything it mentions.
    let mut needed: Vec<usize> = Vec::new();
    let mut pending: Vec<_> =
        HashSet::<usize>::from_iter(reached.iter().map(|(at, _)| *at)).into_iter().collect();
    while let Some(at) = pending.pop() {
        if !needed.contains(&at) {
            needed.push(at);
            pending.extend(
                object(at).undefined().flat_map(|(name, _)| definitions(name)).map(|(at, _)| at),
            );
        }
    }
    needed.sort_unstable();

    // Clang folds a constant pointer into its users, so each object has its own copy of the string.
    let matters = |text: &&String| {
        literals.iter().any(|start| {
            if start.is_empty() { stem(text).is_empty() } else { text.starts_with(start) }
        })
    };
    let mut seen: HashSet<_> = provider.literals.iter().filter(matters).collect();
    for &at in &needed {
        if let Some(text) =
            object(at).literals.iter().filter(matters).filter(|it| !seen.insert(it)).min()
        {
            return Err(Conflict {
                layer: at,
                reason: format!("has its own copy of the string {text:?}"),
            });
        }
    }
    Ok(needed)
}

/// The start of a string, as far as it is sure to look the same in source and in an object.
pub fn stem(text: &str) -> &str {
    let ends = |letter: char| !(' '..='~').contains(&letter) || "\\\"'?()".contains(letter);
    text.split(ends).next().unwrap_or_default()
}
