//! Certificates.

use redis::{Client, ClientTlsConfig, ConnectionAddr, TlsCertificates};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::url::Target;
use crate::error::Error;

/// All in PEM.
#[derive(Clone, Default)]
pub(crate) struct Certificates {
    pub(crate) roots: Option<Vec<u8>>,
    pub(crate) client: Option<ClientTlsConfig>,
}

impl Certificates {
    pub(crate) fn apply(self, target: &mut Target) -> Result<(), Error> {
        let uses_tls = matches!(target.dialer.0.addr(), ConnectionAddr::TcpTls { .. });
        if uses_tls {
            choose_provider()?;
        }
        let chains = self.roots.iter().chain(self.client.iter().map(|client| &client.client_cert));
        for pem in chains {
            if !uses_tls {
                return Err(Error::setting("certificates need a URL that starts with rediss"));
            }
            CertificateDer::from_pem_slice(pem).map_err(|_| not_pem())?;
        }
        if self.roots.is_none() && self.client.is_none() {
            return Ok(());
        }
        let certificates = TlsCertificates { client_tls: self.client, root_cert: self.roots };
        let sentinel = target.sentinel.as_mut().map(|sentinel| &mut sentinel.dialer);
        for dialer in sentinel.into_iter().chain([&mut target.dialer]) {
            let client = Client::build_with_tls(dialer.0.clone(), certificates.clone());
            // The library's error may quote a line of the private key.
            dialer.0 = client.map_err(|_| not_pem())?.get_connection_info().clone();
        }
        Ok(())
    }
}

/// Without one, rustls would panic at the first connection. The program's own choice stands.
fn choose_provider() -> Result<(), Error> {
    #[cfg(feature = "ring")]
    #[allow(deprecated, reason = "the newer provider takes minutes to build, and can be chosen")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    CryptoProvider::get_default().map(drop).ok_or_else(|| {
        Error::setting("TLS needs stormgate-valkey's `ring` feature, or a default rustls provider")
    })
}

fn not_pem() -> Error {
    Error::setting(
        "a certificate or private key is not valid PEM; pass a file's bytes, not its path",
    )
}
