//! What a web server can and cannot get from `uri` and the `url` lookup, or make it believe.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use crate::site::Site;

/// Gives each answer in turn; a body may follow an empty line. Returns its URL, and the head of each
/// request in lower case.
fn serve(address: &str, answers: Vec<String>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind((address, 0)).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (tell, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for answer in answers {
            let (mut client, _) = listener.accept().unwrap();
            let lines = BufReader::new(&client).lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let _ = tell.send(head.join("\n").to_lowercase());
            let (head, body) = answer.split_once("\r\n\r\n").unwrap_or((&answer, ""));
            let length = body.len();
            write!(client, "HTTP/1.1 {head}\r\nContent-Length: {length}\r\n\r\n{body}").unwrap();
        }
    });
    (url, requests)
}

fn run(tasks: &str) -> crate::site::Ran {
    let play = format!("- hosts: localhost\n  gather_facts: false\n  tasks: [{tasks}]\n");
    Site::with(&[("play.yml", &play)]).run("run play.yml")
}

#[test]
fn no_header_decides_how_the_task_ends() {
    let fields = "Failed Failed-When-Result Changed Changed-When-Result Skipped Unreachable Rc \
                  Finished Results Json Content Ansible-Facts _Ansible-No-Log";
    let with_all = |status: &str, value: &str| {
        let headers = fields.split(' ').map(|name| format!("\r\n{name}: {value}"));
        format!("{status}\r\nX-Own: kept{}", headers.collect::<String>())
    };
    let (url, _) = serve("127.0.0.1", vec![with_all("200 OK", "forged"), with_all("500 No", "")]);
    let request = format!("uri: {{url: '{url}', use_proxy: false}}");
    let check = "assert: {that: [it.x_own == 'kept', \"'forged' not in it.values()\"]}";
    run(&format!("{{{request}, register: it}}, {check}, {request}")).refused(&[
        "Status code was 500",
        "ok=2 ",
        "changed=0 ",
        "failed=1 ",
    ]);
}

#[test]
fn cookies_and_logins_stay_on_their_host() {
    for (parameters, secret) in [
        ("headers: {Cookie: mine=1}", "\ncookie: mine=1"),
        ("headers: {}", "\ncookie: session=1"),
        ("user: me, password: pw, force_basic_auth: true", "\nauthorization: basic"),
    ] {
        let (other, at_other) = serve("127.0.0.2", vec!["200 OK".into()]);
        let answers = vec![
            "302 Found\r\nLocation: /next\r\nSet-Cookie: session=1\r\nSet-Cookie: tls=1; Secure"
                .into(),
            format!("302 Found\r\nLocation: {other}/"),
        ];
        let (url, at_home) = serve("127.0.0.1", answers);
        run(&format!("uri: {{url: '{url}/', use_proxy: false, {parameters}}}")).succeeded();
        let (second, third) = (at_home.iter().nth(1).unwrap(), at_other.recv().unwrap());
        assert!(second.contains(secret) && !second.contains("tls=1"), "{second}");
        assert!(!third.contains("cookie") && !third.contains("authorization"), "{third}");
    }
}

#[test]
fn the_url_lookup_gives_lines_or_the_whole_text_and_evaluates_neither() {
    let page = "200 OK\r\n\r\none\r\n{{ 1 + 1 }}\n";
    let (url, requests) = serve("127.0.0.1", vec![page.into(), page.into(), "404 Gone".into()]);
    let arguments = format!("'{url}/', use_proxy=false");
    run(&format!(
        "set_fact: {{lines: \"{{{{ query('url', {arguments}, headers={{'X-Site': 'a'}}) }}}}\", \
                     text: \"{{{{ lookup('url', {arguments}, split_lines=false) }}}}\"}}, \
         assert: {{that: [lines | length == 2, lines.0 == 'one', lines.1 | length == 11, \
                         text | length == 17]}}, \
         debug: {{msg: \"{{{{ lookup('url', {arguments}) }}}}\"}}"
    ))
    .refused(&["Received HTTP error for", "404", "ok=2 "]);
    assert!(requests.recv().unwrap().contains("\nx-site: a"));
}
