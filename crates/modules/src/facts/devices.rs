//! Block devices, their partitions, and LVM.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use super::field;
use super::probe::Probe;
use super::tree::Tree;
use crate::value::{Map, Value};

/// Other names of devices, by the kernel's name.
type Names = BTreeMap<String, Vec<String>>;

struct Links([(&'static str, Names); 4]);

pub fn names_in(tree: &Tree, folder: &str) -> Names {
    let mut names = Names::new();
    for name in tree.names(folder) {
        if let Some(device) = tree.link_name(&format!("{folder}/{name}")) {
            names.entry(device).or_default().push(name);
        }
    }
    names
}

impl Links {
    fn read(tree: &Tree) -> Self {
        let mut masters = Names::new();
        for master in tree.names("/sys/block") {
            for member in tree.names(&format!("/sys/block/{master}/slaves")) {
                masters.entry(member).or_default().push(master.clone());
            }
        }
        Self([
            ("ids", names_in(tree, "/dev/disk/by-id")),
            ("uuids", names_in(tree, "/dev/disk/by-uuid")),
            ("labels", names_in(tree, "/dev/disk/by-label")),
            ("masters", masters),
        ])
    }

    fn of(&self, device: &str) -> Map {
        self.0
            .iter()
            .map(|(kind, names)| (*kind, names.get(device).cloned().unwrap_or_default()))
            .collect()
    }

    fn names(&self, wanted: &str, device: &str) -> impl Iterator<Item = &String> {
        let names = self.0.iter().find(|(kind, _)| *kind == wanted);
        names.and_then(|(_, names)| names.get(device)).into_iter().flatten()
    }
}

pub fn facts(probe: &Probe) -> Map {
    let links = Links::read(&probe.tree);
    let pci_devices = LazyCell::new(|| probe.output("lspci", &["-D"]).unwrap_or_default());
    let disks = probe.tree.names("/sys/block").into_iter().map(|name| {
        let place = probe.tree.link_target(&format!("/sys/block/{name}")).unwrap_or_default();
        let is_pci_address = |part: &&str| {
            part.len() == 12 && part.matches([':', '.']).count() == 3 && part.contains('.')
        };
        let controller = place.rsplit('/').find(is_pci_address);
        let host = controller.and_then(|address| field(&pci_devices, address, ' '));
        let facts = disk(&probe.tree, &links, &name).with("host", host.unwrap_or_default());
        (name, facts)
    });
    let disks: Map = disks.collect();
    let all_links =
        links.0.into_iter().map(|(kind, names)| (kind, names.into_iter().collect::<Map>()));
    Map::new()
        .with("devices", disks)
        .with("device_links", all_links.collect::<Map>())
        .with("lvm", volumes(probe).map_or("N/A".into(), Value::from))
}

fn disk(tree: &Tree, links: &Links, name: &str) -> Map {
    let folder = format!("/sys/block/{name}");
    let read = |file: &str| tree.text(&format!("{folder}/{file}"));
    let partitions = tree.names(&folder).into_iter().filter(|entry| entry.starts_with(name));
    let partitions = partitions.map(|partition| {
        let folder = format!("{folder}/{partition}");
        let facts = extent(tree, links, &folder, &partition)
            .with("start", tree.text(&format!("{folder}/start")))
            .with("uuid", links.names("uuids", &partition).next());
        (partition, facts)
    });
    let cannot_discard = read("queue/discard_max_hw_bytes").filter(|most| most == "0");
    let discard_unit = cannot_discard.or_else(|| read("queue/discard_granularity"));
    let scheduler = read("queue/scheduler").unwrap_or_default();
    let mut facts = extent(tree, links, &folder, name)
        .with("partitions", partitions.collect::<Map>())
        .with("virtual", 1)
        .with("removable", read("removable"))
        .with("rotational", read("queue/rotational"))
        .with("support_discard", discard_unit)
        .with("scheduler_mode", scheduler.split(['[', ']']).nth(1).unwrap_or_default());
    let details = ["vendor", "model", "sas_address", "sas_device_handle"];
    facts.extend(details.map(|detail| (detail, read(&format!("device/{detail}")))));
    // A SCSI disk gives its serial number after the four-byte header of this page.
    let scsi_serial =
        || Some(read("device/vpd_pg80")?.split(char::is_control).next_back()?.trim().to_owned());
    facts.extend(read("device/serial").or_else(scsi_serial).map(|serial| ("serial", serial)));
    facts.extend(links.names("ids", name).find_map(|id| Some(("wwn", id.strip_prefix("wwn-")?))));
    facts
}

/// What a disk and a partition have in common.
fn extent(tree: &Tree, links: &Links, folder: &str, name: &str) -> Map {
    let sector_size =
        tree.number(&format!("{folder}/queue/logical_block_size")).filter(|&size| size > 0);
    let bytes = tree.number(&format!("{folder}/size")).unwrap_or(0).saturating_mul(512);
    let holders = tree
        .names(&format!("{folder}/holders"))
        .into_iter()
        .filter(|holder| holder.starts_with("dm-"));
    let holders = holders
        .map(|holder| tree.text(&format!("{folder}/holders/{holder}/dm/name")).unwrap_or(holder));
    Map::new()
        .with("links", links.of(name))
        .with("sectorsize", sector_size.map_or(Value::from(512), |size| size.to_string().into()))
        .with("sectors", bytes / sector_size.unwrap_or(512))
        .with("size", readable_size(bytes))
        .with("holders", holders.collect::<Value>())
}

fn readable_size(bytes: i64) -> String {
    let power = bytes.max(1).ilog2() / 10;
    let unit = ["Bytes", "KB", "MB", "GB", "TB", "PB", "EB"][power as usize];
    format!("{:.2} {unit}", bytes as f64 / (1_u64 << (10 * power)) as f64)
}

fn volumes(probe: &Probe) -> Option<Map> {
    if !nix::unistd::getuid().is_root() || probe.node.find_program("vgs").is_none() {
        return None;
    }

    let table = |program: &str, columns: &str, names: &[&str]| -> Map {
        let options =
            ["--noheadings", "--nosuffix", "--units", "g", "--separator", ",", "-o", columns];
        let output = probe.output(program, &options).unwrap_or_else(|| {
            probe.warn(format!("{program} failed, so lvm.{program} is empty"));
            String::new()
        });
        let rows = output.lines().filter_map(|row| row.trim().split_once(','));
        rows.map(|(name, rest)| (name, names.iter().copied().zip(rest.split(',')).collect::<Map>()))
            .collect()
    };
    let groups = table(
        "vgs",
        "vg_name,vg_size,vg_free,lv_count,pv_count",
        &["size_g", "free_g", "num_lvs", "num_pvs"],
    );
    let logical = table("lvs", "lv_name,lv_size,vg_name", &["size_g", "vg"]);
    let physical = table("pvs", "pv_name,pv_size,pv_free,vg_name", &["size_g", "free_g", "vg"]);
    Some(Map::new().with("vgs", groups).with("lvs", logical).with("pvs", physical))
}

#[cfg(test)]
mod tests {
    use super::super::json;
    use super::*;

    #[test]
    fn a_disk_has_partitions_names_and_holders() {
        let (tree, _folder) = Tree::with_files(&[
            ("/sys/block/sda/size", "41943040\n"),
            ("/sys/block/sda/queue/logical_block_size", "4096\n"),
            ("/sys/block/sda/queue/scheduler", "[mq-deadline] none\n"),
            ("/sys/block/sda/sda1/size", "3072\n"),
            ("/sys/block/sda/sda1/holders/dm-0/dm/name", "vg-root\n"),
            ("/sys/block/dm-0/slaves/sda1", ""),
            ("/dev/disk/by-uuid/1234", "-> ../../sda1"),
            ("/dev/disk/by-id/wwn-0x50", "-> ../../sda"),
        ]);
        let facts = json(disk(&tree, &Links::read(&tree), "sda"));
        for (pointer, expected) in [
            ("/size", "20.00 GB"),
            ("/sectorsize", "4096"),
            ("/scheduler_mode", "mq-deadline"),
            ("/wwn", "0x50"),
            ("/partitions/sda1/size", "1.50 MB"),
            ("/partitions/sda1/uuid", "1234"),
            ("/partitions/sda1/holders/0", "vg-root"),
            ("/partitions/sda1/links/masters/0", "dm-0"),
        ] {
            assert_eq!(facts.pointer(pointer).unwrap(), expected);
        }
        assert_eq!(facts["sectors"], 5_242_880);
    }
}
