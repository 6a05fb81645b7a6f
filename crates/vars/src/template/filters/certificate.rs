//! `community.crypto.x509_certificate_info`, with its commonly read fields.

use std::net::IpAddr;

use x509_cert::Certificate;
use x509_cert::der::oid::db::DB;
use x509_cert::der::pem::LineEnding;
use x509_cert::der::{Decode, Encode, EncodePem};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::name::Name;
use x509_cert::time::Time;

use super::encoding::{DIGESTS, digest, lenient_base64};
use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::external;
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, Dict};

pub const FILTERS: Table = &[("community.crypto.x509_certificate_info", info)];

fn unreadable(cause: impl std::fmt::Display) -> Fault {
    Fault::new(format!("this is not a valid certificate: {cause}"))
}

fn info(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    // Playbooks pass certificates that YAML has indented or folded, which the PEM readers refuse.
    let armoured = value
        .text()?
        .split_once("-----BEGIN CERTIFICATE-----")
        .and_then(|(_, rest)| rest.split_once("-----"));
    let Some((body, _)) = armoured else { fail!("expected a certificate in PEM form") };
    let encoded = lenient_base64(body)?;
    let certificate = Certificate::from_der(&encoded).map_err(unreadable)?;
    let fields = certificate.tbs_certificate();
    let (validity, key) = (fields.validity(), fields.subject_public_key_info());
    let alternatives = fields.get_extension::<SubjectAltName>().map_err(unreadable)?;
    let expired = u64::try_from(external::now(context)?.as_second()).unwrap_or(0)
        > validity.not_after.to_unix_duration().as_secs();
    let info = Dict::from_iter([
        ("version", Data::Int(fields.version() as i128 + 1)),
        ("not_before", timestamp(validity.not_before).into()),
        ("not_after", timestamp(validity.not_after).into()),
        ("expired", expired.into()),
        ("public_key", key.to_pem(LineEnding::LF).map_err(unreadable)?.into()),
        ("public_key_fingerprints", fingerprints(&key.to_der().map_err(unreadable)?)?),
        ("fingerprints", fingerprints(&encoded)?),
        (
            "subject_alt_name_critical",
            alternatives.as_ref().is_some_and(|(critical, _)| *critical).into(),
        ),
        (
            "subject_alt_name",
            alternatives.map(|(_, names)| names.0.iter().map(alternative).collect::<Data>()).into(),
        ),
    ]);
    for (field, name) in [("subject", fields.subject()), ("issuer", fields.issuer())] {
        let parts = name_parts(name);
        info.set(
            field,
            parts
                .iter()
                .map(|(kind, text)| (kind.as_str(), text.as_str().into()))
                .collect::<Dict>(),
        );
        info.set(
            &format!("{field}_ordered"),
            parts.into_iter().map(|pair| Data::from_iter([pair.0, pair.1])).collect::<Data>(),
        );
    }
    Ok(info.into())
}

fn timestamp(time: Time) -> String {
    time.to_date_time().to_string().replace(['-', ':', 'T'], "")
}

fn fingerprints(bytes: &[u8]) -> Outcome<Data> {
    let spelled = |name: &&'static str| {
        let pairs: Vec<String> =
            digest(bytes, name)?.iter().map(|byte| format!("{byte:02x}")).collect();
        Ok((*name, pairs.join(":").into()))
    };
    Ok(DIGESTS.iter().map(spelled).collect::<Outcome<Dict>>()?.into())
}

fn name_parts(name: &Name) -> Vec<(String, String)> {
    const LONG_NAMES: [(&str, &str); 8] = [
        ("2.5.4.3", "commonName"),
        ("2.5.4.5", "serialNumber"),
        ("2.5.4.6", "countryName"),
        ("2.5.4.7", "localityName"),
        ("2.5.4.8", "stateOrProvinceName"),
        ("2.5.4.10", "organizationName"),
        ("2.5.4.11", "organizationalUnitName"),
        ("0.9.2342.19200300.100.1.25", "domainComponent"),
    ];
    let part = |part: &x509_cert::attr::AttributeTypeAndValue| {
        let number = part.oid.to_string();
        let known = LONG_NAMES.iter().find(|(known, _)| *known == number).map(|(_, name)| *name);
        let kind = known.or_else(|| DB.by_oid(&part.oid)).unwrap_or(&number);
        (kind.to_owned(), String::from_utf8_lossy(part.value.value()).into_owned())
    };
    name.iter().map(part).collect()
}

fn alternative(name: &GeneralName) -> Data {
    let address = |bytes: &[u8]| {
        <[u8; 4]>::try_from(bytes)
            .map(IpAddr::from)
            .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
            .ok()
    };
    let text = match name {
        GeneralName::DnsName(name) => Some(format!("DNS:{name}")),
        GeneralName::Rfc822Name(name) => Some(format!("email:{name}")),
        GeneralName::UniformResourceIdentifier(name) => Some(format!("URI:{name}")),
        GeneralName::IpAddress(bytes) => {
            address(bytes.as_bytes()).map(|address| format!("IP:{address}"))
        }
        _ => None,
    };
    text.map_or_else(
        || Data::Undefined(Fault::new("muster cannot show this kind of alternative name")),
        Data::from,
    )
}
