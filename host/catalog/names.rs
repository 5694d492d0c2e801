//! The record of who owns which name, so that no plugin can take over or rename another's tool, and
//! of what each tool last looked like, so that no change goes unlogged. It is `names.jsonl` in the
//! data folder, shared by every host of this user.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::plugin::Plugin;
use crate::support::digest::Digest;
use crate::support::journal::{self, Journal};

const FORMAT: u32 = 1;
/// A plugin that keeps inventing names cannot grow the record much past this many for itself.
const MOST_NAMES_PER_PLUGIN: usize = 10_000;

/// Names clash only within one of these. Resources and their templates share one.
#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Tools,
    Prompts,
    Resources,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    format: u32,
    tools: BTreeMap<String, Holders>,
    prompts: BTreeMap<String, Holders>,
    resources: BTreeMap<String, Holders>,
    /// By plugin, then by tool.
    definitions: BTreeMap<String, BTreeMap<String, Seen>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Holders {
    /// Those that have served the name, earliest first. The first that is present owns it.
    plugins: Vec<String>,
    /// Lower is older. It decides between templates that fit the same URI.
    rank: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Seen {
    definition: Digest,
    plugin: Digest,
}

/// The plugins whose files are among those being served, broken or not, and the tool names that the
/// config gives to each.
pub type Present<'a> = HashMap<&'a str, &'a [String]>;

pub struct Names(Journal<Record>);

impl Names {
    pub fn open(data: &Path) -> Self {
        Self(Journal::open(data.join("names.jsonl")))
    }

    pub fn owner(&self, space: Space, name: &str, present: &Present) -> Option<&str> {
        self.0.record.owner(space, name, present)
    }

    pub fn rank(&self, name: &str) -> usize {
        self.0.record.resources.get(name).map_or(usize::MAX, |holders| holders.rank)
    }

    /// Whether every name that `plugin` claims has an owner, so that no other newcomer matters to it.
    pub fn are_settled(&self, plugin: &Plugin, present: &Present) -> bool {
        claims(plugin).all(|(space, name)| self.owner(space, name, present).is_some())
    }

    /// Gives each unowned name to its claimant, if it has only one, and notes how the tools of the
    /// `changed` plugins are defined.
    pub fn register(&mut self, plugins: &[&Plugin], changed: &[&Plugin], present: &Present) {
        let record = &self.0.record;
        if changed.iter().all(|plugin| record.knows(plugin))
            && record.newcomers(plugins, present).is_empty()
        {
            return;
        }
        // Decided again, because another host may have written since.
        let appended = self.0.append(|record| {
            let changed = changed.iter().filter(|plugin| !record.knows(plugin));
            let definitions = changed.map(|plugin| (plugin.name.clone(), record.seeing(plugin)));
            Record { definitions: definitions.collect(), ..record.admitting(plugins, present) }
        });
        if let Err(error) = appended {
            tracing::warn!("who owns which name is kept only until toolcell exits: {error:#}");
        }
    }
}

/// Frees the names of a plugin that is gone for good.
pub fn forget_names(data: &Path, plugin: &str) -> Result<()> {
    Names::open(data).0.rewrite(|record| {
        record.definitions.remove(plugin);
        for names in [&mut record.tools, &mut record.prompts, &mut record.resources] {
            names
                .values_mut()
                .for_each(|holders| holders.plugins.retain(|holder| holder != plugin));
            names.retain(|_, holders| !holders.plugins.is_empty());
        }
    })
}

impl journal::Record for Record {
    fn absorb(&mut self, change: Self) -> Result<()> {
        ensure!(change.format <= FORMAT, "it is from a later toolcell; upgrade this one");
        // Nothing has been read yet, so the whole is taken as it is, not name by name.
        if self.format == 0 {
            *self = Self { format: FORMAT, ..change };
        } else {
            self.tools.extend(change.tools);
            self.prompts.extend(change.prompts);
            self.resources.extend(change.resources);
            self.definitions.extend(change.definitions);
        }
        Ok(())
    }
}

fn claims(plugin: &Plugin) -> impl Iterator<Item = (Space, &str)> {
    let description = &*plugin.description;
    let tools = plugin.tools().map(|(_, tool)| (Space::Tools, tool));
    let prompts = description.prompts.iter().map(|prompt| (Space::Prompts, prompt));
    let resources = description
        .resources
        .iter()
        .chain(&description.templates)
        .map(|resource| (Space::Resources, resource));
    tools.chain(prompts).chain(resources).map(|(space, definition)| (space, &*definition.name))
}

impl Record {
    fn space(&self, space: Space) -> &BTreeMap<String, Holders> {
        match space {
            Space::Tools => &self.tools,
            Space::Prompts => &self.prompts,
            Space::Resources => &self.resources,
        }
    }

    fn owner(&self, space: Space, name: &str, present: &Present) -> Option<&str> {
        self.space(space)
            .get(name)?
            .plugins
            .iter()
            .map(String::as_str)
            .find(|plugin| present.contains_key(plugin))
    }

    /// The names that have no owner and one claimant, with that claimant.
    fn newcomers<'a>(
        &self,
        plugins: &[&'a Plugin],
        present: &Present,
    ) -> Vec<(Space, &'a str, &'a str)> {
        let all = plugins
            .iter()
            .flat_map(|plugin| claims(plugin).map(|(space, name)| (space, name, &*plugin.name)));
        let mut unowned: Vec<_> =
            all.filter(|(space, name, _)| self.owner(*space, name, present).is_none()).collect();
        if unowned.is_empty() {
            return unowned;
        }
        let mut claimants: HashMap<(usize, &str), usize> = HashMap::new();
        unowned.iter().for_each(|(space, name, _)| {
            *claimants.entry((*space as usize, name)).or_default() += 1
        });
        let assigned = assigned(present);
        unowned.retain(|(space, name, plugin)| {
            match assigned.get(name).filter(|_| *space == Space::Tools) {
                Some(owner) => *owner == Some(plugin),
                None => claimants[&(*space as usize, *name)] == 1,
            }
        });
        unowned
    }

    /// The change that gives the newcomers their names.
    fn admitting(&self, plugins: &[&Plugin], present: &Present) -> Self {
        let mut held: HashMap<&str, usize> = HashMap::new();
        let holders =
            [&self.tools, &self.prompts, &self.resources].into_iter().flat_map(BTreeMap::values);
        holders
            .flat_map(|holders| &holders.plugins)
            .for_each(|plugin| *held.entry(plugin).or_default() += 1);
        let mut rank = self.resources.values().map(|holders| holders.rank).max().unwrap_or(0);
        let mut change = Self { format: FORMAT, ..Self::default() };
        for (space, name, plugin) in self.newcomers(plugins, present) {
            if held.get(plugin).is_none_or(|held| *held < MOST_NAMES_PER_PLUGIN) {
                rank += usize::from(space == Space::Resources);
                let known = self.space(space).get(name).cloned();
                let mut holders = known.unwrap_or(Holders { plugins: Vec::new(), rank });
                holders.plugins.push(plugin.to_owned());
                let names = match space {
                    Space::Tools => &mut change.tools,
                    Space::Prompts => &mut change.prompts,
                    Space::Resources => &mut change.resources,
                };
                names.insert(name.to_owned(), holders);
            }
        }
        change
    }

    fn knows(&self, plugin: &Plugin) -> bool {
        let seen = self.definitions.get(&plugin.name);
        plugin.description.tools.iter().all(|tool| {
            seen.and_then(|seen| seen.get(&tool.name))
                .is_some_and(|seen| seen.definition == Digest::of(tool.json.get()))
        })
    }

    /// What has been seen of `plugin`, with this version of it.
    fn seeing(&self, plugin: &Plugin) -> BTreeMap<String, Seen> {
        let mut seen = self.definitions.get(&plugin.name).cloned().unwrap_or_default();
        if seen.len() > MOST_NAMES_PER_PLUGIN {
            seen.retain(|name, _| plugin.description.tools.iter().any(|tool| tool.name == *name));
        }
        for tool in &plugin.description.tools {
            let now =
                Seen { definition: Digest::of(tool.json.get()), plugin: plugin.source().digest };
            if let Some(before) = seen
                .insert(tool.name.clone(), now)
                .filter(|before| before.definition != now.definition)
            {
                tracing::warn!(
                    "{}: the definition of the tool {} changed, from the plugin's version {} to {}; read it with `toolcell inspect`",
                    plugin.name,
                    tool.name,
                    before.plugin,
                    now.plugin,
                );
            }
        }
        seen
    }
}

/// The tool names that the config's `tools` lists give away. `None` is a name that two of them list.
pub fn assigned<'a>(present: &Present<'a>) -> HashMap<&'a str, Option<&'a str>> {
    let mut assigned = HashMap::new();
    for (plugin, names) in present {
        for name in *names {
            let owner = assigned.entry(name.as_str()).or_insert(Some(*plugin));
            *owner = owner.filter(|owner| owner == plugin);
        }
    }
    assigned
}
