//! Generated configurations must mean to us what they mean to the `ssh` on `PATH`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use fastrand::Rng;

use super::profile::Profile;
use super::route::Destination;

const ROUNDS: u64 = 400;
const HOSTS: [&str; 6] = ["web1", "web2", "DB", "bob@web1", "10.0.0.7", "web1.corp.test"];
const ARGUMENTS: [&str; 8] = [
    "",
    "",
    "-l carol",
    "-p 2200",
    "-o User=dave -l carol",
    "-l carol -o User=dave -o Port=2201 -p 2200",
    "-J gate -i /missing",
    "-o HostName=%h.arg.test -o IdentityFile=/keys/arg",
];
const CONDITIONS: [&str; 22] = [
    "Host *",
    "Host web*",
    "Host web? !web2",
    "Host db",
    "Host DB",
    "Host 10.* *.corp.test",
    "host=\"web1\" # a comment",
    "Match all",
    "Match final all",
    "Match final host 10.*,*.corp.test",
    "Match canonical all",
    "Match host web*,!web2",
    "Match host db",
    "Match !host *.test",
    "Match originalhost WEB1,db",
    "Match user alice,bob",
    "Match !user carol originalhost web*",
    "Match User Alice",
    "Match localuser *",
    "Match localuser nobody-at-all",
    "Match host 10.0.0.? user *",
    "Match exec \"test %h = web1\"",
];
const SETTINGS: [&str; 30] = [
    "User alice",
    "user=bob",
    "User = \"a b\"",
    "User CORP\\admin",
    "User 'CORP\\\\eve' # a comment",
    "User o\\'neil#1",
    "HostName %h.corp.test",
    "HostName 10.0.0.7",
    "Hostname Other.Test",
    "Port 2222",
    "\tPort\t22",
    "IdentityFile /keys/a",
    "IdentityFile \"/keys/b c\"",
    "IdentityFile /keys/d\\ e",
    "IdentitiesOnly yes",
    "IdentitiesOnly no",
    "CertificateFile /keys/a-cert.pub",
    "ProxyJump root@gate:2200",
    "ProxyJump first,second",
    "ProxyJump none",
    "ProxyCommand nc %h %p # kept",
    "ProxyCommand none",
    "StrictHostKeyChecking accept-new",
    "StrictHostKeyChecking yes",
    "UserKnownHostsFile /known/%h-%p-%r /known/%n",
    "HostKeyAlias shared",
    "ConnectTimeout 1m",
    "SetEnv A=1 B=\"two words\" A=3",
    "SetEnv C=4",
    "KnownHostsCommand /bin/keys %H \"%r at %h\"",
];
const INCLUDES: [&str; 3] =
    ["Include DIR/a.conf", "Include DIR/*.conf", "Include DIR/missing DIR/b.conf"];
/// Lines that only OpenSSH 10 and later understand.
const NEWER: [&str; 10] = [
    "Include DIR/%h.host",
    "Include DIR/%n.host DIR/%r.host",
    "Include DIR/%k.host",
    "User %u-on-%h",
    "Tag blue",
    "Match tagged blue",
    "Match host=web1",
    "SetEnv WHERE=%r@%h",
    "UserKnownHostsFile /known/%C",
    "UserKnownHostsFile /known/%j",
];

fn file(random: &mut Rng, more: &[&str], folder: &Path) -> String {
    let line = |_| match random.u8(..10) {
        0..3 => random.choice(CONDITIONS),
        3..5 if !more.is_empty() => random.choice(more).copied(),
        _ => random.choice(SETTINGS),
    };
    let lines: Vec<_> = (0..10).filter_map(line).collect();
    lines.join("\n").replace("DIR", &folder.to_string_lossy())
}

/// What `ssh -G` says, as arguments that need no file.
fn by_openssh(arguments: &[String], host: &str) -> Vec<String> {
    let output = Command::new("ssh").arg("-G").args(arguments).arg(host).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let mut found: HashMap<_, Vec<_>> = HashMap::new();
    let text = String::from_utf8(output.stdout).unwrap();
    for (name, value) in text.lines().filter_map(|line| line.split_once(' ')) {
        found.entry(name).or_default().push(value);
    }
    let quoted = |value: &&str| format!("\"{}\"", value.replace('\\', "\\\\"));
    let mut settings = Vec::new();
    for (name, values) in found {
        match name {
            "identityfile" if values[0].starts_with("~/.ssh/id_") => {}
            "setenv" => settings.push(format!(
                "{name} {}",
                values.iter().map(quoted).collect::<Vec<_>>().join(" ")
            )),
            "user" | "identityfile" | "certificatefile" => {
                settings.extend(values.iter().map(|value| format!("{name} {}", quoted(value))));
            }
            "userknownhostsfile" if !values[0].starts_with("/known") => {}
            "userknownhostsfile" => {
                let files: Vec<_> = values[0].split(' ').map(|file| quoted(&file)).collect();
                settings.push(format!("{name} {}", files.join(" ")));
            }
            "hostname"
            | "port"
            | "identitiesonly"
            | "proxyjump"
            | "proxycommand"
            | "stricthostkeychecking"
            | "hostkeyalias"
            | "knownhostscommand" => settings.push(format!("{name} {}", values[0])),
            "connecttimeout" if values != ["none"] => {
                settings.push(format!("{name} {}", values[0]))
            }
            _ => {}
        }
    }
    let options = settings.into_iter().flat_map(|setting| ["-o".to_owned(), setting]);
    ["-F", "/dev/null"].map(String::from).into_iter().chain(options).collect()
}

/// All that a profile decides, but for what `ssh -G` repeats or prints in another form.
async fn meaning(arguments: Vec<String>, host: &str, config: &str) -> String {
    let destination = Destination { host: host.into(), arguments, executable: "ssh".into() };
    let mut profile = Profile::resolve(&destination, Duration::from_secs(10)).await.unwrap();
    for files in [&mut profile.identity_files, &mut profile.certificate_files] {
        *files = indexmap::IndexSet::<_>::from_iter(files.drain(..)).into_iter().collect();
    }
    let known: Vec<_> =
        profile.user_known_hosts.drain(..).map(|it| it.display().to_string()).collect();
    let environment = std::collections::BTreeMap::from_iter(profile.environment.drain(..));
    profile.missing_identities.clear();
    format!("{profile:#?} {} {environment:?}", known.join(" ")).replace(config, "/dev/null")
}

#[tokio::test]
#[ignore = "needs OpenSSH's client"]
async fn generated_configurations_are_read_as_ssh_reads_them() {
    let version =
        String::from_utf8(Command::new("ssh").arg("-V").output().unwrap().stderr).unwrap();
    let major: u32 = version["OpenSSH_".len()..].split('.').next().unwrap().parse().unwrap();
    let newer = if major >= 10 { &NEWER[..] } else { &[] };
    let (plain, including): (Vec<_>, Vec<_>) =
        newer.iter().partition(|line| !line.starts_with("Include"));
    let at_top = [&plain[..], &including, &INCLUDES].concat();
    let folder = crate::sys::private_folder().unwrap();
    let folder = folder.path();
    for seed in 0..ROUNDS {
        let mut random = Rng::with_seed(seed);
        let mut all = String::new();
        for name in ["config", "a.conf", "b.conf", "web1.host", "bob.host"] {
            let text = file(&mut random, if name == "config" { &at_top } else { &plain }, folder);
            fs::write(folder.join(name), &text).unwrap();
            all += &format!("--- {name}\n{text}\n");
        }
        let (host, config) =
            (random.choice(HOSTS).unwrap(), folder.join("config").display().to_string());
        let given = random.choice(ARGUMENTS).unwrap().split_whitespace();
        let arguments: Vec<_> =
            ["-F", &config].into_iter().chain(given).map(String::from).collect();
        let expected = meaning(by_openssh(&arguments, host), host, &config).await;
        let found = meaning(arguments.clone(), host, &config).await;
        let first = found.lines().zip(expected.lines()).find(|(ours, theirs)| ours != theirs);
        assert!(
            found == expected,
            "seed {seed}: ssh {arguments:?} {host}\n{all}(ours, ssh's): {first:?}"
        );
    }
}
