//! The curve P-521, which ring lacks and internal authorities like.

use std::sync::LazyLock;

use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, VerifyingKey};
use p521::{PublicKey, SecretKey};
use rustls::crypto::{
    ActiveKeyExchange, CryptoProvider, SharedSecret, SupportedKxGroup, WebPkiSupportedAlgorithms,
};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};
use rustls::{Error, NamedGroup, PeerMisbehaved, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};

const SCALAR_BYTES: usize = 66;

type Algorithms = &'static [&'static dyn SignatureVerificationAlgorithm];

/// ring's algorithms, and after them P-521.
pub static PROVIDER: LazyLock<CryptoProvider> = LazyLock::new(|| {
    #[expect(
        deprecated,
        reason = "it lacks only post-quantum key exchange, and keeps the agent small"
    )]
    let mut provider = rustls::crypto::ring::default_provider();
    let WebPkiSupportedAlgorithms { all, mapping } = provider.signature_verification_algorithms;
    let ours: Algorithms = &[&Ecdsa::Sha256, &Ecdsa::Sha384, &Ecdsa::Sha512];
    // TLS 1.3 takes a scheme's first algorithm. In TLS 1.2 a scheme names the hash and no curve.
    let widened = mapping.iter().map(|&(scheme, theirs)| -> (_, Algorithms) {
        match scheme {
            SignatureScheme::ECDSA_NISTP256_SHA256 => {
                (scheme, [theirs, &ours[..1]].concat().leak())
            }
            SignatureScheme::ECDSA_NISTP384_SHA384 => {
                (scheme, [theirs, &ours[1..2]].concat().leak())
            }
            _ => (scheme, theirs),
        }
    });
    let added = (SignatureScheme::ECDSA_NISTP521_SHA512, &ours[2..]);
    provider.signature_verification_algorithms = WebPkiSupportedAlgorithms {
        all: [all, ours].concat().leak(),
        mapping: Vec::from_iter(widened.chain([added])).leak(),
    };
    // A TLS 1.2 server shows a P-521 certificate only to a client that offers this group.
    provider.kx_groups.push(&Ecdh);
    provider
});

#[derive(Debug)]
enum Ecdsa {
    Sha256,
    Sha384,
    Sha512,
}

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let digest = match self {
            Self::Sha256 => Sha256::digest(message).to_vec(),
            Self::Sha384 => Sha384::digest(message).to_vec(),
            Self::Sha512 => Sha512::digest(message).to_vec(),
        };
        // The same number at one width, since the crate refuses a digest under half a scalar.
        let digest = [vec![0; Sha512::output_size() - digest.len()], digest].concat();
        let key = VerifyingKey::from_sec1_bytes(key).map_err(|_| InvalidSignature)?;
        let signature = Signature::from_der(signature).map_err(|_| InvalidSignature)?;
        key.verify_prehash(&digest, &signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self {
            Self::Sha256 => alg_id::ECDSA_SHA256,
            Self::Sha384 => alg_id::ECDSA_SHA384,
            Self::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}

#[derive(Debug)]
struct Ecdh;

struct Exchange {
    secret: SecretKey,
    public: Box<[u8]>,
}

impl SupportedKxGroup for Ecdh {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let mut random = [0; SCALAR_BYTES];
        getrandom::fill(&mut random).map_err(|_| Error::FailedToGetRandomBytes)?;
        random[0] &= 1;
        // All but one in 2^259 of the numbers of 521 bits are keys.
        let secret = SecretKey::from_slice(&random).map_err(|_| Error::FailedToGetRandomBytes)?;
        let public = VerifyingKey::from(secret.public_key()).to_sec1_point(false).to_bytes();
        Ok(Box::new(Exchange { secret, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

impl ActiveKeyExchange for Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        let peer = PublicKey::from_sec1_bytes(peer).map_err(|_| PeerMisbehaved::InvalidKeyShare)?;
        let shared = p521::ecdh::diffie_hellman(self.secret.to_nonzero_scalar(), peer.as_affine());
        Ok(SharedSecret::from(&shared.raw_secret_bytes()[..]))
    }

    fn pub_key(&self) -> &[u8] {
        &self.public
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}
