//! Users and groups. A static program cannot load the name service's plug-ins, so what the files
//! lack is asked of `getent`, which can reach LDAP and the like.

use std::fs;

use crate::sys::programs;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub password: String,
    pub uid: u32,
    pub gid: u32,
    pub comment: String,
    pub home: String,
    pub shell: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: String,
    pub gid: u32,
    pub members: Vec<String>,
}

impl User {
    /// Reads a line of `/etc/passwd`.
    pub fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(':').map(str::to_owned);
        Some(Self {
            name: fields.next()?,
            password: fields.next()?,
            uid: fields.next()?.parse().ok()?,
            gid: fields.next()?.parse().ok()?,
            comment: fields.next()?,
            home: fields.next()?,
            shell: fields.next().unwrap_or_default(),
        })
    }
}

impl Group {
    /// Reads a line of `/etc/group`.
    pub fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split(':');
        let (name, gid) = (fields.next()?.to_owned(), fields.nth(1)?.parse().ok()?);
        let members = fields.next().unwrap_or_default().split(',').filter(|name| !name.is_empty());
        Some(Self { name, gid, members: members.map(str::to_owned).collect() })
    }
}

pub fn user(name: &str) -> Option<User> {
    entry("passwd", Key::Name(name), User::parse)
}

pub fn user_by_id(uid: u32) -> Option<User> {
    entry("passwd", Key::Id(uid), User::parse)
}

pub fn current_user() -> Option<User> {
    user_by_id(nix::unistd::geteuid().as_raw())
}

pub fn group(name: &str) -> Option<Group> {
    entry("group", Key::Name(name), Group::parse)
}

pub fn group_by_id(gid: u32) -> Option<Group> {
    entry("group", Key::Id(gid), Group::parse)
}

/// A number stands for itself, whether or not a user has it.
pub fn uid_of(owner: &str) -> Option<u32> {
    owner.trim().parse().ok().or_else(|| Some(user(owner)?.uid))
}

/// A number stands for itself, whether or not a group has it.
pub fn gid_of(name: &str) -> Option<u32> {
    name.trim().parse().ok().or_else(|| Some(group(name)?.gid))
}

enum Key<'a> {
    Name(&'a str),
    Id(u32),
}

fn entry<T>(database: &str, key: Key<'_>, parse: fn(&str) -> Option<T>) -> Option<T> {
    let (column, wanted) = match key {
        Key::Name(name) => (0, name.to_owned()),
        Key::Id(id) => (2, id.to_string()),
    };
    let table = fs::read(format!("/etc/{database}")).unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let mut lines = table.lines().filter(|line| !line.starts_with('#'));
    let local = lines.find(|line| line.split(':').nth(column) == Some(&wanted)).and_then(parse);
    local.or_else(|| {
        // getent would take a name made of digits for an id.
        if column == 0 && wanted.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        parse(programs::getent(database, &wanted)?.lines().next()?)
    })
}
