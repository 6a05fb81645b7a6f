//! An IP address with a prefix length.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Net {
    /// 32 or 128.
    pub bits: u32,
    pub address: u128,
    pub prefix: u32,
}

/// The blocks that IANA's special-purpose registries do not call globally reachable.
const LOCAL: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 \
    192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 \
    240.0.0.0/4 ::/127 ::ffff:0:0/96 64:ff9b:1::/48 100::/64 2001::/23 2001:db8::/32 2002::/16 \
    fc00::/7 fe80::/10";
const GLOBAL_WITHIN_LOCAL: &str = "192.0.0.9/32 192.0.0.10/32 2001:1::1/128 2001:1::2/128 2001:3::/32 \
    2001:4:112::/48 2001:20::/28 2001:30::/28";
pub const LOOPBACK: &str = "127.0.0.0/8 ::1/128";
pub const MULTICAST: &str = "224.0.0.0/4 ff00::/8";

fn ones(count: u32) -> u128 {
    u128::MAX.checked_shr(128 - count).unwrap_or(0)
}

impl Net {
    pub fn new(bits: u32, address: u128, prefix: u32) -> Option<Self> {
        if address > ones(bits) || prefix > bits {
            return None;
        }
        Some(Self { bits, address, prefix })
    }

    pub fn host(text: &str) -> Option<Self> {
        match text.parse().ok()? {
            IpAddr::V4(address) => Self::new(32, address.to_bits().into(), 32),
            IpAddr::V6(address) => Self::new(128, address.to_bits(), 128),
        }
    }

    /// An address, alone or with a length, a netmask or a hostmask after a slash.
    pub fn parse(text: &str) -> Option<Self> {
        let Some((address, length)) = text.split_once('/') else { return Self::host(text) };
        let host = Self::host(address)?;
        let from_mask = || {
            let mask = Self::host(length).filter(|mask| mask.bits == host.bits)?;
            mask.netmask_length().or_else(|| mask.hostmask_length())
        };
        Self::new(host.bits, host.address, length.trim().parse().ok().or_else(from_mask)?)
    }

    pub fn netmask_length(self) -> Option<u32> {
        Self { address: self.address ^ ones(self.bits), ..self }.hostmask_length()
    }

    pub fn hostmask_length(self) -> Option<u32> {
        let count = self.address.count_ones();
        if self.address == ones(count) { Some(self.bits - count) } else { None }
    }

    pub fn version(self) -> i32 {
        if self.bits == 32 { 4 } else { 6 }
    }

    /// One less than the number of addresses, which itself may not fit.
    pub fn hostmask(self) -> u128 {
        ones(self.bits - self.prefix)
    }

    pub fn netmask(self) -> u128 {
        ones(self.bits) ^ self.hostmask()
    }

    pub fn first(self) -> u128 {
        self.address & self.netmask()
    }

    pub fn last(self) -> u128 {
        self.address | self.hostmask()
    }

    pub fn is_single(self) -> bool {
        self.prefix == self.bits
    }

    /// It names a block of addresses, not a host within one.
    pub fn is_network(self) -> bool {
        !self.is_single() && self.address == self.first()
    }

    pub fn network(self) -> Self {
        self.at(self.first())
    }

    pub fn at(self, address: u128) -> Self {
        Self { address, ..self }
    }

    /// The network of this prefix length that holds it.
    pub fn widened(self, prefix: u32) -> Self {
        Self { prefix, ..self }.network()
    }

    /// The first and the last address that a host may have.
    pub fn usable(self) -> Option<(u128, u128)> {
        match self.hostmask() {
            0 => None,
            1 => Some((self.first(), self.last())),
            _ => Some((self.first() + 1, self.last() - 1)),
        }
    }

    /// The address `offset` away, if a host may have it.
    pub fn usable_at(self, offset: i128) -> Option<String> {
        let ((first, last), address) = (self.usable()?, self.address.checked_add_signed(offset)?);
        if (first..=last).contains(&address) { Some(self.spell(address)) } else { None }
    }

    /// A negative index counts from the end.
    pub fn nth(self, index: i128) -> Option<u128> {
        let address = match u128::try_from(index) {
            Ok(index) => self.first().checked_add(index),
            Err(_) => self.last().checked_add_signed(index + 1),
        };
        address.filter(|address| (self.first()..=self.last()).contains(address))
    }

    pub fn holds(self, other: Self) -> bool {
        self.bits == other.bits && self.first() <= other.first() && other.last() <= self.last()
    }

    /// Whether the address is in one of `blocks`, which are separated by spaces.
    pub fn is_in(self, blocks: &str) -> bool {
        let host = Self { prefix: self.bits, ..self };
        blocks.split_whitespace().filter_map(Self::parse).any(|block| block.holds(host))
    }

    pub fn is_global(self) -> bool {
        !self.is_in(LOCAL) || self.is_in(GLOBAL_WITHIN_LOCAL)
    }

    /// Any address of the same family.
    pub fn spell(self, address: u128) -> String {
        match u32::try_from(address) {
            Ok(short) if self.bits == 32 => Ipv4Addr::from_bits(short).to_string(),
            Ok(short) if short > 0xffff => format!("::{}", Ipv4Addr::from_bits(short)),
            _ => Ipv6Addr::from_bits(address).to_string(),
        }
    }

    pub fn ip(self) -> String {
        self.spell(self.address)
    }
}

impl fmt::Display for Net {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.ip(), self.prefix)
    }
}
