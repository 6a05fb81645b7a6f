use super::*;
use crate::sys::fuzz;

/// Both were written by ansible-vault 2.18; the second with `vault_encrypt_salt = pepper`.
const FORMAT_1_1: &str = include_str!("../../../../tests/samples/vault/format-1.1");
const FORMAT_1_2: &str = include_str!("../../../../tests/samples/vault/format-1.2");
const PLAINTEXT: &[u8] = "secret: é{{ 1 }}\n".as_bytes();

fn secret(label: &str, password: &str) -> Secret {
    Secret { label: label.into(), password: password.into() }
}

fn secrets() -> Secrets {
    Secrets::new(vec![secret("dev", "correct horse")], false)
}

#[test]
fn opens_what_ansible_wrote_however_it_was_saved() {
    let saved = [
        FORMAT_1_1.to_owned(),
        FORMAT_1_2.to_owned(),
        format!("\u{feff}{}", FORMAT_1_1.replace('\n', "\r\n")),
        FORMAT_1_1.trim_end().replace('\n', "\n    "),
    ];
    for envelope in saved {
        assert_eq!(secrets().decrypt(envelope.as_bytes()).unwrap(), PLAINTEXT);
    }
}

#[test]
fn writes_the_bytes_that_ansible_writes() {
    let written = secret("prod", "correct horse").encrypt(PLAINTEXT, Some("pepper")).unwrap();
    assert_eq!(written, FORMAT_1_2);
}

#[test]
fn each_vault_has_its_own_salt() {
    let [one, other] = [0; 2].map(|_| secret(DEFAULT_LABEL, "p").encrypt(b"x", None).unwrap());
    assert!(one != other && one.starts_with("$ANSIBLE_VAULT;1.1;AES256\n"));
}

#[test]
fn says_why_a_vault_stays_shut() {
    let refusal =
        |secrets: Secrets, text: &str| secrets.decrypt(text.as_bytes()).unwrap_err().to_string();
    let wrong = Secrets::new(vec![secret("prod", "wrong")], false);
    let other_id = Secrets::new(vec![secret("dev", "correct horse")], true);
    assert!(refusal(wrong, FORMAT_1_2).contains("vault id 'prod'"));
    assert!(refusal(other_id, FORMAT_1_2).contains("Decryption failed"));
    assert!(refusal(Secrets::default(), FORMAT_1_1).contains("--vault-password-file"));
    assert!(refusal(secrets(), &FORMAT_1_1.replace('\n', " ")).contains("'!vault |'"));
    assert!(refusal(secrets(), &FORMAT_1_1[..100]).contains("damaged"));
    assert!(refusal(secrets(), &FORMAT_1_1.replace("1.1", "1.0")).contains("only vault formats"));
}

#[test]
fn any_bytes_survive_a_round_trip() {
    for (mut rng, length) in fuzz::rounds(6).zip([0, 1, 15, 16, 17, 1000].into_iter().cycle()) {
        let plaintext: Vec<u8> = (0..length).map(|_| rng.u8(..)).collect();
        let secret = secret("id", &fuzz::text(&mut rng, "aé \t", 100));
        let envelope = secret.encrypt(&plaintext, None).unwrap();
        assert_eq!(
            Secrets::new(vec![secret], true).decrypt(envelope.as_bytes()).unwrap(),
            plaintext
        );
    }
}

#[test]
fn a_mutated_vault_never_opens_to_other_text() {
    for mut rng in fuzz::rounds(150) {
        let envelope = fuzz::mutant(&mut rng, &[FORMAT_1_1, FORMAT_1_2]);
        if let Ok(plaintext) = secrets().decrypt(envelope.as_bytes()) {
            assert_eq!(plaintext, PLAINTEXT, "{envelope:?}");
        }
    }
}
