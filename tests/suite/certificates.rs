//! The certificates and ciphers of internal servers, as `openssl s_server` presents them.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::site::{Ran, Site};

/// `issue NAME ISSUER KEY SUBJECT [EXTENSION...]`; without an extension it has version 1.
const AUTHORITIES: &str = r#"
ec() { echo "-newkey ec -pkeyopt ec_paramgen_curve:$1"; }
root() { openssl req -x509 $(ec $2) -nodes -subj "/CN=$3" -keyout $1.key -out $1.crt ${4:+-addext "$4"}; }
issue() {
    name=$1 issuer=$2
    openssl req $(ec $3) -nodes -subj "/CN=$4" -keyout $name.key -out $name.csr
    shift 4
    [ $# = 0 ] || printf '%s\n' "$@" >$name.ext
    if [ $# = 0 ] && openssl req -help 2>&1 | grep -q x509v1; then
        openssl req -in $name.csr -x509v1 -config /dev/null -CA $issuer.crt -CAkey $issuer.key -out $name.crt
    else
        openssl x509 -req -in $name.csr -CA $issuer.crt -CAkey $issuer.key -out $name.crt ${1:+-extfile $name.ext}
    fi
}
root usual P-256 usual
root impostor P-256 usual
root large P-521 large
root narrow P-256 narrow 'nameConstraints=critical,permitted;DNS:corp.test'
cat usual.crt large.crt narrow.crt >trusted.pem
leaf=basicConstraints=CA:FALSE named=subjectAltName=DNS:localhost
issue plain usual P-256 any $named
issue subject usual P-256 localhost $leaf
issue other-subject usual P-256 other $leaf
issue overruled usual P-256 localhost subjectAltName=DNS:other
issue constrained narrow P-256 localhost $leaf
issue first usual P-256 localhost
issue first-constrained narrow P-256 localhost
issue first-forged impostor P-256 localhost
issue first-other usual P-256 other
issue signed-p521 large P-256 any $named
issue key-p521 usual P-521 any $named
"#;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn request(site: &Site, certificate: &str, options: &str, parameters: &str) -> Ran {
    let mut command = Command::new("openssl");
    let line = format!(
        "s_server -www -accept 127.0.0.1:0 -cert {certificate}.crt -key {certificate}.key {options}"
    );
    command.args(line.split_whitespace()).current_dir(site.path(""));
    let mut server = Server(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let port = lines.find_map(|line| Some(line.strip_prefix("ACCEPT 127.0.0.1:")?.to_owned()));
    let (port, trusted) = (port.unwrap(), site.path("trusted.pem"));
    site.run(&format!(
        "exec localhost -m uri -a 'url=https://localhost:{port}/ use_proxy=false ca_path=\"{}\" {parameters}'",
        trusted.display()
    ))
}

#[test]
#[ignore = "needs openssl"]
fn what_openssl_trusts_is_trusted_and_a_refusal_names_its_cause() {
    let site = Site::with(&[]);
    Ran::of(Command::new("sh").args(["-ec", AUTHORITIES]).current_dir(site.path(""))).succeeded();
    for certificate in ["subject", "first", "signed-p521", "key-p521"] {
        for version in ["-tls1_2", "-tls1_3"] {
            request(&site, certificate, version, "").succeeded();
        }
    }
    request(&site, "plain", "-tls1_3 -groups P-521", "").succeeded();
    request(&site, "key-p521", "-tls1_2 -groups P-521", "validate_certs=false").succeeded();
    for (certificate, cause) in [
        ("other-subject", "its subject is CN=other"),
        ("first-other", "its subject is CN=other"),
        ("overruled", "Hostname mismatch"),
        ("constrained", "name constraints"),
        ("first-constrained", "name constraints"),
        ("first-forged", "X.509 version 1 and no trusted authority"),
    ] {
        request(&site, certificate, "", "").refused(&["CERTIFICATE_VERIFY_FAILED", cause]);
    }
    request(&site, "plain", "-tls1_2 -cipher ECDHE-ECDSA-AES128-SHA256", "")
        .refused(&["but not CBC. Enable one on the server"]);
}
