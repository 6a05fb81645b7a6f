//! The release files of single distributions. The first that is recognised decides.

use super::{Distribution, UNKNOWN, bracketed, setting};
use crate::facts::tree::Tree;

/// One release file's text, on a machine whose os-release has this `ID`.
struct File<'a> {
    text: &'a str,
    id: &'a str,
    tree: &'a Tree,
}

enum Rule {
    /// Names the distribution if the file has this text, else the file's first word does.
    Mentions(&'static str),
    /// The file's presence is enough.
    Exists,
    /// Returns `None` for a file that is another distribution's.
    Read(fn(&File, &mut Distribution) -> Option<()>),
}

const OS_RELEASE: &str = "/etc/os-release";

const FILES: &[(&str, &str, Rule)] = &[
    ("Altlinux", "/etc/altlinux-release", Rule::Mentions("ALT")),
    ("OracleLinux", "/etc/oracle-release", Rule::Mentions("Oracle Linux")),
    ("Slackware", "/etc/slackware-version", Rule::Read(slackware)),
    ("CentOS", "/etc/centos-release", Rule::Read(centos)),
    ("UnionTech", "/etc/redhat-release", Rule::Read(uniontech)),
    ("RedHat", "/etc/redhat-release", Rule::Mentions("Red Hat")),
    ("VMwareESX", "/etc/vmware-release", Rule::Exists),
    ("OpenWrt", "/etc/openwrt_release", Rule::Read(|file, it| lsb_style(file, it, "OpenWrt"))),
    ("Amazon", OS_RELEASE, Rule::Read(amazon)),
    ("Alpine", "/etc/alpine-release", Rule::Read(alpine)),
    ("Archlinux", "/etc/arch-release", Rule::Exists),
    ("Archlinux", OS_RELEASE, Rule::Read(|file, _| file.text.find("Arch Linux").map(drop))),
    ("SUSE", OS_RELEASE, Rule::Read(suse)),
    ("UnionTech", OS_RELEASE, Rule::Read(uniontech)),
    ("Debian", OS_RELEASE, Rule::Read(debian_family)),
    ("Debian", "/etc/lsb-release", Rule::Read(debian_family)),
    ("Mandriva", "/etc/lsb-release", Rule::Read(|file, it| lsb_style(file, it, "Mandriva"))),
    ("SMGL", "/etc/sourcemage-release", Rule::Mentions("Source Mage GNU/Linux")),
    ("ClearLinux", "/usr/lib/os-release", Rule::Read(clear_linux)),
    ("Coreos", "/etc/coreos/update.conf", Rule::Read(coreos)),
    ("Flatcar", OS_RELEASE, Rule::Read(flatcar)),
    ("NA", OS_RELEASE, Rule::Read(any_other)),
];

pub fn refine(distribution: &mut Distribution, tree: &Tree, id: &str) {
    for (variety, path, rule) in FILES {
        let mut refined = Distribution { name: (*variety).to_owned(), ..distribution.clone() };
        match (rule, tree.text(path)) {
            (Rule::Exists, _) if tree.exists(path) => {}
            (Rule::Mentions(marker), Some(text)) if text.contains(marker) => {
                refined.evidence.insert("distribution_file_search_string", *marker);
            }
            (Rule::Mentions(_), Some(text)) => {
                refined.name = text.split_whitespace().take(1).collect();
            }
            (Rule::Read(read), Some(text))
                if read(&File { text: &text, id, tree }, &mut refined).is_some() => {}
            _ => continue,
        }
        refined.evidence.insert("distribution_file_path", *path);
        refined.evidence.insert("distribution_file_variety", *variety);
        if !matches!(rule, Rule::Exists) {
            refined.evidence.insert("distribution_file_parsed", true);
        }
        *distribution = refined;
        return;
    }
}

fn set(fact: &mut String, value: Option<&str>) {
    if let Some(value) = value {
        value.clone_into(fact);
    }
}

fn slackware(file: &File, it: &mut Distribution) -> Option<()> {
    set(&mut it.version, file.text.split_whitespace().find(|word| word.contains('.')));
    file.text.find("Slackware").map(drop)
}

fn centos(file: &File, it: &mut Distribution) -> Option<()> {
    if file.text.contains("CentOS Stream") {
        it.release = "Stream".into();
        return Some(());
    }
    it.name = "TencentOS".into();
    file.text.find("TencentOS Server").map(drop)
}

/// The server, which has rpms. The desktop is `Uos`, of Debian's family.
fn uniontech(file: &File, it: &mut Distribution) -> Option<()> {
    if setting(file.text, "PLATFORM_ID").is_some_and(|id| id.starts_with("platform:uel")) {
        return Some(());
    }
    let (_, rest) = ["UOS Server release ", "UnionTech OS Server release "]
        .iter()
        .find_map(|banner| file.text.split_once(banner))?;
    it.set_version(rest.split_whitespace().next()?);
    set(&mut it.release, bracketed(rest));
    Some(())
}

fn lsb_style(file: &File, it: &mut Distribution, name: &str) -> Option<()> {
    set(&mut it.version, setting(file.text, "DISTRIB_RELEASE"));
    set(&mut it.release, setting(file.text, "DISTRIB_CODENAME"));
    file.text.find(name).map(drop)
}

fn amazon(file: &File, it: &mut Distribution) -> Option<()> {
    it.minor_version = Some(it.version.split('.').nth(1).unwrap_or(UNKNOWN).to_owned());
    file.text.find("Amazon").map(drop)
}

fn alpine(file: &File, it: &mut Distribution) -> Option<()> {
    it.version = file.text.into();
    Some(())
}

/// SUSE's "release" is the service pack.
fn suse(file: &File, it: &mut Distribution) -> Option<()> {
    let lower = file.text.to_lowercase();
    lower.find("suse")?;
    set(&mut it.name, setting(file.text, "NAME"));
    if let Some(version) = setting(file.text, "VERSION_ID") {
        let pack = version.split('.').nth(1);
        if lower.contains("open") {
            it.release = pack.unwrap_or_default().into();
        } else if lower.contains("enterprise") {
            it.release = pack.unwrap_or("0").into();
        }
    }
    let product = file.tree.link_name("/etc/products.d/baseproduct").unwrap_or_default();
    let variant = match setting(file.text, "VARIANT_ID") {
        Some("server-sap" | "sles-sap") => Some("SLES_SAP"),
        Some("transactional") => Some("SL-Micro"),
        _ => product.strip_suffix(".prod").filter(|name| matches!(*name, "SLES_SAP" | "SL-Micro")),
    };
    set(&mut it.name, variant);
    Some(())
}

fn debian_family(file: &File, it: &mut Distribution) -> Option<()> {
    const MEMBERS: &[(&str, &[&str])] = &[
        ("Debian", &["Debian", "Raspbian"]),
        ("Ubuntu", &["Ubuntu"]),
        ("SteamOS", &["SteamOS"]),
        ("Kali", &["Kali"]),
        ("Parrot", &["Parrot"]),
        ("Devuan", &["Devuan"]),
        ("Cumulus Linux", &["Cumulus"]),
        ("Linux Mint", &["Mint"]),
        ("Uos", &["UOS", "Uos", "uos"]),
        ("Deepin", &["Deepin", "deepin"]),
        ("Linux Mint Debian Edition", &["LMDE"]),
    ];
    let text = file.text;
    let (name, _) =
        MEMBERS.iter().find(|(_, marks)| marks.iter().any(|mark| text.contains(mark)))?;
    it.name = (*name).into();
    let pretty_name = setting(text, "PRETTY_NAME");
    match *name {
        "Debian" => {
            set(&mut it.release, pretty_name.and_then(bracketed));
            let point_release = file.tree.text_or_empty("/etc/debian_version");
            it.minor_version = point_release.split('.').nth(1).map(str::to_owned);
        }
        "Kali" | "Parrot" => set(&mut it.release, setting(text, "DISTRIB_RELEASE")),
        "Devuan" => {
            let last_word = |name| bracketed(name).or_else(|| str::rsplit(name, ' ').next());
            set(&mut it.release, pretty_name.and_then(last_word));
        }
        "Cumulus Linux" => set(&mut it.release, setting(text, "VERSION")),
        _ => {}
    }
    Some(())
}

fn clear_linux(file: &File, it: &mut Distribution) -> Option<()> {
    it.name = setting(file.text, "NAME").filter(|name| name.contains("Clear Linux"))?.into();
    set(&mut it.release, setting(file.text, "ID"));
    Some(())
}

fn coreos(file: &File, it: &mut Distribution) -> Option<()> {
    set(&mut it.release, setting(file.text, "GROUP"));
    (file.id == "coreos").then_some(())
}

fn flatcar(file: &File, it: &mut Distribution) -> Option<()> {
    if let Some(version) = setting(file.text, "VERSION") {
        it.set_version(version);
    }
    (file.id == "flatcar").then_some(())
}

fn any_other(file: &File, it: &mut Distribution) -> Option<()> {
    set(&mut it.name, setting(file.text, "NAME"));
    if it.version == UNKNOWN {
        set(&mut it.version, setting(file.text, "VERSION"));
    }
    Some(())
}
