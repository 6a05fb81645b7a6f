//! Why a request to the cluster failed. kubectl and kubeadm exit with 1 whatever the cause, so their
//! words are read here, and nowhere else.

use crate::module::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    ConnectionRefused,
    ConnectionLost,
    Timeout,
    /// The API server passes on an error of etcd's.
    Etcd,
    ServiceUnavailable,
    TooManyRequests,
    InternalError,
    /// By the access rules, rather than by an admission check.
    Forbidden,
    NotFound,
    AlreadyExists,
    /// The object has been written since it was read.
    Conflict,
    /// The cluster does not serve that kind of object.
    UnknownKind,
}

const SIGNS: [(Reason, &[&str]); 12] = [
    (Reason::ConnectionRefused, &["refused"]),
    (
        Reason::ConnectionLost,
        &["connection reset", "connection lost", ": EOF", "unexpected EOF", "GOAWAY"],
    ),
    (Reason::Timeout, &["i/o timeout", "Timeout", "handshake timeout", "deadline exceeded"]),
    (Reason::Etcd, &["etcdserver:"]),
    (Reason::ServiceUnavailable, &["(ServiceUnavailable)"]),
    (Reason::TooManyRequests, &["(TooManyRequests)"]),
    (Reason::InternalError, &["(InternalError)"]),
    (Reason::Forbidden, &["is forbidden: User"]),
    (Reason::NotFound, &["(NotFound)"]),
    (Reason::AlreadyExists, &["(AlreadyExists)"]),
    (Reason::Conflict, &["(Conflict)"]),
    (Reason::UnknownKind, &["no matches for kind"]),
];

impl Reason {
    /// Whether clients see it while an API server or etcd restarts.
    fn is_transient(self) -> bool {
        match self {
            Self::ConnectionRefused
            | Self::ConnectionLost
            | Self::Timeout
            | Self::Etcd
            | Self::ServiceUnavailable
            | Self::TooManyRequests
            | Self::InternalError => true,
            // A server that has just started forbids requests until it has loaded its access rules.
            Self::Forbidden => true,
            Self::NotFound | Self::AlreadyExists | Self::Conflict | Self::UnknownKind => false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Error {
    pub message: String,
    /// A command that works on several objects may fail for several reasons.
    reasons: Vec<Reason>,
}

impl Error {
    /// From what kubectl or kubeadm wrote to standard error.
    pub fn parse(message: &str) -> Self {
        let found =
            SIGNS.iter().filter(|(_, signs)| signs.iter().any(|sign| message.contains(sign)));
        Self { message: message.to_owned(), reasons: found.map(|(reason, _)| *reason).collect() }
    }

    /// The request never left this node.
    pub(super) fn unsent(failure: Failure) -> Self {
        Self { message: failure.message, reasons: Vec::new() }
    }

    pub fn is(&self, reason: Reason) -> bool {
        self.reasons.contains(&reason)
    }

    pub fn is_transient(&self) -> bool {
        self.reasons.iter().any(|reason| reason.is_transient())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(error.message)
    }
}

#[cfg(test)]
mod tests {
    use super::Reason::*;
    use super::*;

    #[test]
    fn only_a_restart_is_worth_waiting_for() {
        for (error, transient) in [
            ("The connection to the server 10.0.0.1:6443 was refused - did you specify", true),
            ("Unable to connect to the server: EOF", true),
            ("Error from server: etcdserver: leader changed", true),
            (r#"configmaps "kubeadm-config" is forbidden: User "system:node:w1" cannot get"#, true),
            ("Unable to connect to the server: x509: certificate has expired", false),
            ("error: You must be logged in to the server (Unauthorized)", false),
            (r#"Error from server (NotFound): nodes "w9" not found"#, false),
        ] {
            assert_eq!(Error::parse(error).is_transient(), transient, "{error}");
        }
    }

    #[test]
    fn a_complaint_gives_its_reasons() {
        let cases: [(&str, &[Reason]); 15] = [
            (
                "The connection to the server 127.0.0.1:6443 was refused - did you specify the right \
                 host or port?",
                &[ConnectionRefused],
            ),
            ("Unable to connect to the server: EOF", &[ConnectionLost]),
            ("error: http2: client connection lost", &[ConnectionLost]),
            ("Unable to connect to the server: net/http: TLS handshake timeout", &[Timeout]),
            (
                "Unable to connect to the server: context deadline exceeded (Client.Timeout exceeded \
                 while awaiting headers)",
                &[Timeout],
            ),
            ("Error from server: etcdserver: request timed out", &[Etcd]),
            (
                "Error from server (ServiceUnavailable): the server is currently unable to handle the \
                 request",
                &[ServiceUnavailable],
            ),
            (
                "Error from server (TooManyRequests): Cannot evict pod as it would violate the pod's \
                 disruption budget.",
                &[TooManyRequests],
            ),
            (
                "Error from server (Forbidden): nodes is forbidden: User \"kubernetes-admin\" cannot \
                 list resource \"nodes\" in API group \"\" at the cluster scope",
                &[Forbidden],
            ),
            (
                "Error from server (Forbidden): pods \"p\" is forbidden: violates PodSecurity \
                 \"restricted:latest\"",
                &[],
            ),
            ("Error from server (NotFound): nodes \"w9\" not found", &[NotFound]),
            (
                "Error from server (AlreadyExists): endpoints \"db\" already exists",
                &[AlreadyExists],
            ),
            (
                "error: resource mapping not found for name: \"a\" namespace: \"\" from \"STDIN\": no \
                 matches for kind \"Pool\" in version \"x.io/v1\"\nensure CRDs are installed first",
                &[UnknownKind],
            ),
            (
                "no matches for kind \"Pool\" in version \"x.io/v1\"\nError from server \
                 (InternalError): Internal error occurred: failed calling webhook \"x.io\"",
                &[InternalError, UnknownKind],
            ),
            ("error: You must be logged in to the server (Unauthorized)", &[]),
        ];
        for (message, expected) in cases {
            assert_eq!(Error::parse(message).reasons, expected, "{message}");
        }
    }
}
