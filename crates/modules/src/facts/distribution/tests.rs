use super::*;

/// Each row: the os-release lines, other files, and "family|name|version|major|release".
#[test]
fn distributions_have_ansibles_names() {
    type Files<'a> = &'a [(&'a str, &'a str)];
    let redhat = "/etc/redhat-release";
    #[rustfmt::skip]
    let table: &[(&str, Files, &str)] = &[
        ("PRETTY_NAME=\"Debian GNU/Linux 12 (bookworm)\";VERSION_ID=\"12\";VERSION_CODENAME=bookworm;ID=debian",
         &[("/etc/debian_version", "12.11\n")], "Debian|Debian|12.11|12|bookworm"),
        ("PRETTY_NAME=\"Debian GNU/Linux forky/sid\";VERSION_CODENAME=forky;ID=debian",
         &[("/etc/debian_version", "forky/sid\n")], "Debian|Debian|forky/sid|forky/sid|forky"),
        ("PRETTY_NAME=\"Ubuntu 24.04.1 LTS\";VERSION_ID=\"24.04\";VERSION_CODENAME=noble;ID=ubuntu;ID_LIKE=debian",
         &[("/etc/debian_version", "trixie/sid\n")], "Debian|Ubuntu|24.04|24|noble"),
        ("NAME=\"Red Hat Enterprise Linux\";VERSION=\"9.4 (Plow)\";ID=\"rhel\";VERSION_ID=\"9.4\"",
         &[(redhat, "Red Hat Enterprise Linux release 9.4 (Plow)\n")], "RedHat|RedHat|9.4|9|Plow"),
        ("NAME=\"Rocky Linux\";VERSION=\"9.3 (Blue Onyx)\";ID=\"rocky\";VERSION_ID=\"9.3\"",
         &[(redhat, "Rocky Linux release 9.3 (Blue Onyx)\n")], "RedHat|Rocky|9.3|9|Blue Onyx"),
        ("VERSION=\"7 (Core)\";ID=\"centos\";VERSION_ID=\"7\"",
         &[(redhat, "-> centos-release"), ("/etc/centos-release", "CentOS Linux release 7.9.2009 (Core)\n")],
         "RedHat|CentOS|7.9|7|Core"),
        ("VERSION=\"9\";ID=\"centos\";VERSION_ID=\"9\"",
         &[("/etc/centos-release", "CentOS Stream release 9\n")], "RedHat|CentOS|9|9|Stream"),
        ("VERSION=\"41 (Server Edition)\";ID=fedora;VERSION_ID=41;VERSION_CODENAME=\"\"",
         &[(redhat, "Fedora release 41 (Forty One)\n")], "RedHat|Fedora|41|41|"),
        ("VERSION=\"8.9\";ID=\"ol\";VERSION_ID=\"8.9\"",
         &[("/etc/oracle-release", "Oracle Linux Server release 8.9\n"), (redhat, "Red Hat Enterprise Linux release 8.9 (Ootpa)\n")],
         "RedHat|OracleLinux|8.9|8|NA"),
        ("NAME=\"Amazon Linux\";VERSION=\"2023\";ID=\"amzn\";VERSION_ID=\"2023\"", &[], "RedHat|Amazon|2023|2023|NA"),
        ("NAME=\"openEuler\";VERSION=\"22.03 (LTS-SP3)\";ID=\"openEuler\";VERSION_ID=\"22.03\"", &[], "RedHat|openEuler|22.03|22|NA"),
        ("NAME=\"SLES\";VERSION_ID=\"15.5\";PRETTY_NAME=\"SUSE Linux Enterprise Server 15 SP5\";ID=\"sles\"", &[], "Suse|SLES|15.5|15|5"),
        ("NAME=\"SLES\";VERSION_ID=\"15\";PRETTY_NAME=\"SUSE Linux Enterprise Server 15\";ID=\"sles\"",
         &[("/etc/products.d/baseproduct", "-> SLES_SAP.prod")], "Suse|SLES_SAP|15|15|0"),
        ("NAME=\"SLES\";VERSION_ID=\"16.0\";PRETTY_NAME=\"SUSE Linux Enterprise Server 16.0\";ID=\"sles\";VARIANT_ID=\"server-sap\"",
         &[], "Suse|SLES_SAP|16.0|16|0"),
        ("NAME=\"UOS Server 20\";ID=uos;VERSION_ID=\"20\";VERSION_CODENAME=fuyu;PLATFORM_ID=\"platform:uel20\"", &[], "RedHat|UnionTech|20|20|fuyu"),
        ("NAME=\"UnionTech OS Server 20\";ID=uos;VERSION_ID=\"20\"",
         &[(redhat, "UnionTech OS Server release 20 (kongzi)\n")], "RedHat|UnionTech|20|20|kongzi"),
        ("NAME=\"uos\";ID=uos;VERSION_ID=\"20\";VERSION_CODENAME=eagle", &[], "Debian|Uos|20|20|eagle"),
        ("NAME=\"Univention Corporate Server\";ID=ucs;ID_LIKE=debian;VERSION_ID=\"5.2\"", &[], "Debian|Univention Corporate Server|5.2|5|NA"),
        ("NAME=\"openSUSE Leap\";ID=\"opensuse-leap\";VERSION_ID=\"15.6\"", &[], "Suse|openSUSE Leap|15.6|15|6"),
        ("NAME=\"Alpine Linux\";ID=alpine;VERSION_ID=3.20.3", &[("/etc/alpine-release", "3.20.3\n")], "Alpine|Alpine|3.20.3|3|NA"),
        ("NAME=\"Flatcar Container Linux by Kinvolk\";ID=flatcar;VERSION=3975.2.2;VERSION_ID=3975.2.2", &[], "Flatcar|Flatcar|3975.2.2|3975|NA"),
        ("NAME=\"Arch Linux\";ID=arch", &[("/etc/arch-release", "")], "Archlinux|Archlinux|NA|NA|NA"),
        ("", &[], "OtherLinux|OtherLinux|NA|NA|NA"),
    ];
    for (os_release, others, expected) in table {
        for line_end in ["\n", "\r\n"] {
            let os_release = os_release.replace(';', line_end);
            let files = [&[("/etc/os-release", os_release.as_str())], *others].concat();
            let (tree, _folder) = Tree::with_files(&files);
            let it = identify(&tree, None);
            let seen = [it.family(), &it.name, &it.version, &it.major_version, &it.release];
            assert_eq!(seen.join("|"), *expected);
        }
    }
}
