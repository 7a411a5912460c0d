//! Cuts one thread's statements into loops over the threads.
//!
//! The branches and loops round a barrier, and the variables that decide them, are the block's: they run once. All
//! between them is an interval. A cut where there is no barrier does no harm, since no two threads race.

use std::collections::{BTreeMap, BTreeSet};

use cufix_ir::{BlockId, Reg, Space, Ty};

use super::lower::Lowered;
use super::statement::{FALSE, Stmt, TRUE, all, assigned, mentioned, reads_thread_index, variables};
use super::unsupported::Unsupported;
use crate::verify::spec::tree::Spec;

/// What one block runs.
pub struct Program {
    pub body: Vec<Stmt>,
    /// The variables that the block has once.
    pub common: BTreeSet<Reg>,
    /// The variables that each thread keeps from one interval to another.
    pub carried: BTreeSet<Reg>,
    /// The one of those which says that the thread has ended.
    pub returned: Option<Reg>,
}

/// What is the block's.
#[derive(Clone, Default, PartialEq)]
struct Common {
    variables: BTreeSet<Reg>,
    labels: BTreeSet<BlockId>,
}

pub fn cut(lowered: &mut Lowered, body: Vec<Stmt>) -> Result<Program, Unsupported> {
    let (mut common, mut before) = (Common::default(), None);
    while before.replace(common.clone()).as_ref() != Some(&common) {
        all(&body).into_iter().try_for_each(|stmt| common.grow(lowered, stmt))?;
    }
    let mut body = common.cut(body);
    let returned = track_returns(&mut body, Reg(lowered.types.len() as u32));
    lowered.types.extend(returned.map(|_| Ty::BOOL));

    let mut users = BTreeMap::<Reg, usize>::new();
    count_users(&body, &mut users);
    let is_carried = |reg: &Reg| users.get(reg) > Some(&1) && !common.variables.contains(reg);
    let carried = assigned(&body).into_iter().filter(is_carried).chain(returned).collect();
    Ok(Program { body, common: common.variables, carried, returned })
}

impl Common {
    fn holds(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Barrier(_) => true,
            Stmt::Break(label) => self.labels.contains(label),
            _ if stmt.targets().iter().any(|reg| self.variables.contains(reg)) => true,
            _ => stmt.bodies().into_iter().flatten().any(|inner| self.holds(inner)),
        }
    }

    fn grow(&mut self, lowered: &Lowered, stmt: &Stmt) -> Result<(), Unsupported> {
        let values = match stmt {
            _ if !self.holds(stmt) => return Ok(()),
            Stmt::If(condition, ..) => vec![condition],
            Stmt::Assign(moves) => moves.iter().filter(|it| self.variables.contains(&it.0)).map(|it| &it.1).collect(),
            Stmt::Havoc(_) => return Err(Unsupported::ThreadDependentBarrier),
            Stmt::Labelled(label, _) => {
                self.labels.insert(*label);
                Vec::new()
            }
            _ => Vec::new(),
        };
        let memory = &lowered.memory;
        let is_private = |part: &&Spec| matches!(part, Spec::Load(at, ..) if memory.region(at).is_ok_and(|it| memory.arrays[&it].space == Space::Local));
        if values.iter().any(|value| reads_thread_index(value) || value.parts().iter().any(is_private)) {
            return Err(Unsupported::ThreadDependentBarrier);
        }
        self.variables
            .extend(values.into_iter().flat_map(variables).filter(|&it| lowered.launch_variable(it).is_none()));
        Ok(())
    }

    fn cut(&self, body: Vec<Stmt>) -> Vec<Stmt> {
        let mut cut = Vec::new();
        let for_each_thread = |cut: &mut Vec<Stmt>, stmt| match cut.last_mut() {
            Some(Stmt::Interval(body)) => body.push(stmt),
            _ => cut.push(Stmt::Interval(vec![stmt])),
        };
        for mut stmt in body {
            if !self.holds(&stmt) {
                for_each_thread(&mut cut, stmt);
                continue;
            }
            if let Stmt::Assign(moves) = &mut stmt {
                // The threads' own go first, since they may read the block's.
                let own = Vec::from_iter(moves.extract_if(.., |it| !self.variables.contains(&it.0)));
                if !own.is_empty() {
                    for_each_thread(&mut cut, Stmt::Assign(own));
                }
            }
            stmt.bodies_mut().into_iter().for_each(|body| *body = self.cut(std::mem::take(body)));
            cut.push(stmt);
        }
        cut
    }
}

/// Has a thread that returns ahead of the last interval set `flag` and skip the others. `None` if none does.
fn track_returns(body: &mut Vec<Stmt>, flag: Reg) -> Option<Reg> {
    fn set_flag(body: &mut Vec<Stmt>, flag: Reg) {
        body.iter_mut().flat_map(Stmt::bodies_mut).for_each(|inner| set_flag(inner, flag));
        if body.last() == Some(&Stmt::Return) {
            body.insert(body.len() - 1, Stmt::Assign(vec![(flag, TRUE)]));
        }
    }
    fn skip_if_set(body: &mut [Stmt], flag: Reg) {
        for stmt in body {
            match stmt {
                Stmt::Interval(body) => body.insert(0, Stmt::If(Spec::Register(flag), vec![Stmt::Return], Vec::new())),
                _ => stmt.bodies_mut().into_iter().for_each(|inner| skip_if_set(inner, flag)),
            }
        }
    }
    let mut last = body.pop_if(|it| matches!(it, Stmt::Interval(_)));
    if let Some(Stmt::Interval(last)) = &mut last {
        last.pop_if(|it| *it == Stmt::Return);
    }
    set_flag(body, flag);
    let is_set = assigned(body).contains(&flag);
    body.extend(last.filter(|it| *it != Stmt::Interval(Vec::new())));
    if is_set {
        skip_if_set(body, flag);
        body.insert(0, Stmt::Interval(vec![Stmt::Assign(vec![(flag, FALSE)])]));
    }
    is_set.then_some(flag)
}

/// For each variable, how many intervals and invariants of the block's loops mention it.
fn count_users(body: &[Stmt], users: &mut BTreeMap<Reg, usize>) {
    for stmt in body {
        let own = match stmt {
            Stmt::Interval(body) => mentioned(body),
            _ => {
                stmt.bodies().into_iter().for_each(|inner| count_users(inner, users));
                stmt.expressions().into_iter().flat_map(variables).collect()
            }
        };
        own.into_iter().for_each(|reg| *users.entry(reg).or_default() += 1);
    }
}
