//! Certificates of the kinds that people make for PostgreSQL.

use openssl::asn1::Asn1Time;
use openssl::bn::BigNum;
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::x509::extension::{
    AuthorityKeyIdentifier, BasicConstraints, CrlNumber, SubjectAlternativeName,
};
use openssl::x509::{X509, X509CrlBuilder, X509Name, X509RevokedBuilder};

pub enum Kind {
    /// X.509 v1, with a common name only.
    Plain,
    Authority,
    AlternativeNames(&'static [&'static str]),
}

pub struct Identity {
    pub certificate: X509,
    pub key: PKey<Private>,
}

impl Identity {
    /// Self-signed if there is no issuer. SHA-384 shows whether channel binding follows the digest.
    pub fn new(common_name: &str, kind: Kind, issuer: Option<&Identity>) -> Identity {
        Identity::generate(common_name, kind, issuer).expect("cannot make a certificate")
    }

    fn generate(
        common_name: &str,
        kind: Kind,
        issuer: Option<&Identity>,
    ) -> Result<Identity, ErrorStack> {
        let group = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?;
        let key = PKey::from_ec_key(EcKey::generate(&group)?)?;
        let mut subject = X509Name::builder()?;
        subject.append_entry_by_text("CN", common_name)?;
        let subject = subject.build();
        let mut draft = X509::builder()?;
        draft.set_pubkey(&key)?;
        draft.set_serial_number(&*BigNum::from_u32(rand::random())?.to_asn1_integer()?)?;
        draft.set_subject_name(&subject)?;
        draft.set_issuer_name(issuer.map_or(&subject, |i| i.certificate.subject_name()))?;
        draft.set_not_before(&*Asn1Time::from_unix(0)?)?;
        draft.set_not_after(&*Asn1Time::days_from_now(1)?)?;
        let extension = match kind {
            Kind::Plain => None,
            Kind::Authority => Some(BasicConstraints::new().ca().build()?),
            Kind::AlternativeNames(names) => {
                let mut list = SubjectAlternativeName::new();
                for name in names {
                    match name.parse::<std::net::IpAddr>() {
                        Ok(_) => list.ip(name),
                        Err(_) => list.dns(name),
                    };
                }
                Some(list.build(&draft.x509v3_context(None, None))?)
            }
        };
        if let Some(extension) = extension {
            draft.set_version(2)?;
            draft.append_extension(extension)?;
        }
        draft.sign(issuer.map_or(&key, |i| &i.key), MessageDigest::sha384())?;
        let certificate = draft.build();
        Ok(Identity { certificate, key })
    }

    /// A list, signed by this authority, that revokes one certificate.
    pub fn revoke(&self, revoked: &Identity) -> Result<Vec<u8>, ErrorStack> {
        let mut entry = X509RevokedBuilder::new()?;
        entry.set_serial_number(revoked.certificate.serial_number())?;
        entry.set_revocation_date(&*Asn1Time::from_unix(0)?)?;
        let mut list = X509CrlBuilder::new()?;
        list.add_revoked(entry.build())?;
        list.set_issuer_name(self.certificate.subject_name())?;
        list.set_last_update(&*Asn1Time::from_unix(0)?)?;
        list.set_next_update(&*Asn1Time::days_from_now(1)?)?;
        let draft = X509::builder()?;
        let context = draft.x509v3_context(Some(&self.certificate), None);
        list.append_extension(AuthorityKeyIdentifier::new().issuer(true).build(&context)?)?;
        list.append_extension(CrlNumber::new(BigNum::from_u32(1)?)?.build()?)?;
        list.sign(&self.key, MessageDigest::sha256())?;
        list.build()?.to_pem()
    }

    pub fn pem(&self) -> Vec<u8> {
        self.certificate.to_pem().unwrap()
    }

    pub fn key_pem(&self) -> Vec<u8> {
        self.key.private_key_to_pem_pkcs8().unwrap()
    }
}
