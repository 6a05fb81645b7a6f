//! Processors, memory and firmware.

use std::collections::BTreeSet;

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

use super::probe::Probe;
use super::tree::Tree;
use super::{devices, field, mounts};
use crate::value::{Map, Value};

pub fn facts(probe: &Probe) -> Map {
    let tree = &probe.tree;
    let is_xen = tree.exists("/proc/xen") || tree.text_or_empty("/sys/hypervisor/type") == "xen";
    let mut facts = processors(&tree.text_or_empty("/proc/cpuinfo"), is_xen);
    facts.extend(usable_processors().map(|count| ("processor_nproc", count)));
    facts.extend(memory(&tree.text_or_empty("/proc/meminfo")));
    facts.extend(firmware(tree));
    facts.extend(devices::facts(probe));
    let uptime =
        tree.text("/proc/uptime").and_then(|text| text.split('.').next()?.parse::<u64>().ok());
    facts.extend(uptime.map(|seconds| ("uptime_seconds", seconds)));
    facts.with("mounts", mounts::facts(probe))
}

fn usable_processors() -> Option<usize> {
    let allowed = sched_getaffinity(Pid::from_raw(0)).ok()?;
    Some((0..CpuSet::count()).filter(|&index| allowed.is_set(index) == Ok(true)).count())
}

fn processors(cpuinfo: &str, is_xen: bool) -> Map {
    const DESCRIBING: [&str; 6] =
        ["processor", "Processor", "vendor_id", "Vendor", "model name", "cpu"];
    let pairs = cpuinfo.lines().filter_map(|line| line.split_once(':'));
    let pairs: Vec<(&str, &str)> = pairs.map(|(key, value)| (key.trim(), value.trim())).collect();
    let values = |wanted: &'static str| {
        pairs.iter().filter(move |(key, _)| *key == wanted).map(|pair| pair.1)
    };
    let number = |key| values(key).next()?.parse::<usize>().ok().filter(|&number| number > 0);

    let logical = values("processor").count();
    let flags = values("flags").next_back();
    let sockets = values("physical id").collect::<BTreeSet<_>>().len();
    let is_paravirtual = is_xen && flags.is_some_and(|flags| !flags.contains("vme"));
    let (count, cores, threads, virtual_cpus) = if is_paravirtual {
        (logical, logical, 1, logical)
    } else {
        let count = if sockets > 0 { sockets } else { logical };
        let cores = number("cpu cores").unwrap_or(1);
        let threads =
            (number("siblings").unwrap_or(1) as f64 / cores as f64).round_ties_even() as usize;
        (count, cores, threads, count * cores * threads)
    };
    let described = pairs.iter().filter(|(key, _)| DESCRIBING.contains(key)).map(|pair| pair.1);
    let mut facts = Map::new()
        .with("processor", described.collect::<Value>())
        .with("processor_count", count)
        .with("processor_cores", cores)
        .with("processor_threads_per_core", threads)
        .with("processor_vcpus", virtual_cpus)
        .with("processor_nproc", logical);
    facts.extend(flags.map(|flags| ("flags", flags.split_whitespace().collect::<Value>())));
    facts
}

fn memory(meminfo: &str) -> Map {
    let megabytes =
        |key| Some(field(meminfo, key, ':')?.split(' ').next()?.parse::<i64>().ok()? / 1024);
    let [total, free, buffers, cached, swap_total, swap_free, swap_cached] =
        ["MemTotal", "MemFree", "Buffers", "Cached", "SwapTotal", "SwapFree", "SwapCached"]
            .map(megabytes);
    let usage = |total: Option<i64>, free: Option<i64>| {
        Map::new()
            .with("free", free)
            .with("used", total.zip(free).map(|(total, free)| total - free))
    };
    let summary = Map::new()
        .with("real", usage(total, free).with("total", total))
        .with("nocache", usage(total, [free, buffers, cached].into_iter().sum()))
        .with(
            "swap",
            usage(swap_total, swap_free).with("total", swap_total).with("cached", swap_cached),
        );
    let totals = [
        ("memtotal_mb", total),
        ("memfree_mb", free),
        ("swaptotal_mb", swap_total),
        ("swapfree_mb", swap_free),
    ];
    let totals: Map = totals.into_iter().filter_map(|(name, size)| Some((name, size?))).collect();
    totals.with("memory_mb", summary)
}

fn firmware(tree: &Tree) -> Map {
    const FIELDS: &str = "bios_date bios_vendor bios_version board_asset_tag board_name board_serial \
        board_vendor board_version chassis_asset_tag chassis_serial chassis_vendor chassis_version \
        product_name product_serial product_uuid product_version";
    // SMBIOS chassis types, by number.
    const FORMS: &str = "Unknown,Other,Unknown,Desktop,Low Profile Desktop,Pizza Box,Mini Tower,Tower,\
        Portable,Laptop,Notebook,Hand Held,Docking Station,All In One,Sub Notebook,Space-saving,\
        Lunch Box,Main Server Chassis,Expansion Chassis,Sub Chassis,Bus Expansion Chassis,\
        Peripheral Chassis,RAID Chassis,Rack Mount Chassis,Sealed-case PC,Multi-system,CompactPCI,\
        AdvancedTCA,Blade,Blade Enclosure,Tablet,Convertible,Detachable,IoT Gateway,Embedded PC,\
        Mini PC,Stick PC";
    let read = |name: &str| tree.text(&format!("/sys/devices/virtual/dmi/id/{name}"));
    let form = read("chassis_type").map(|number| {
        let known = number.parse().ok().and_then(|index| FORMS.split(',').nth(index));
        known.map_or_else(|| format!("unknown ({number})"), str::to_owned)
    });
    let fields = FIELDS.split_whitespace().map(|name| (name, read(name)));
    let fields = fields.chain([("system_vendor", read("sys_vendor")), ("form_factor", form)]);
    fields.map(|(name, value)| (name, value.unwrap_or_else(|| "NA".to_owned()))).collect()
}

#[cfg(test)]
mod tests {
    use super::super::json;
    use super::*;

    #[test]
    fn processors_are_counted_by_socket_core_and_thread() {
        let x86 = |index: usize| {
            format!(
                "processor\t: {index}\nvendor_id\t: V\nmodel name\t: M\nphysical id\t: {}\n\
                 siblings\t: 4\ncpu cores\t: 2\nflags\t\t: fpu\n\n",
                index / 4
            )
        };
        let x86: String = (0..8).map(x86).collect();
        let arm = "processor\t: 0\nBogoMIPS\t: 50\n\nprocessor\t: 1\nBogoMIPS\t: 50\n";
        for (cpuinfo, is_xen, expected) in [
            (x86.as_str(), false, [2, 2, 2, 8]),
            (&x86, true, [8, 8, 1, 8]),
            (arm, false, [2, 1, 1, 2]),
        ] {
            let facts = json(processors(cpuinfo, is_xen));
            let seen = ["count", "cores", "threads_per_core", "vcpus"]
                .map(|name| facts[format!("processor_{name}")].as_i64().unwrap());
            assert_eq!(seen, expected);
        }
    }

    #[test]
    fn memory_is_in_whole_megabytes() {
        let facts =
            json(memory("MemTotal: 4200 kB\nMemFree: 1024 kB\nBuffers: 0 kB\nCached: 2048 kB"));
        assert_eq!(facts["memtotal_mb"], 4);
        assert_eq!(facts["memory_mb"]["nocache"], serde_json::json!({"free": 3, "used": 1}));
        assert!(facts["memory_mb"]["swap"]["used"].is_null());
    }
}
