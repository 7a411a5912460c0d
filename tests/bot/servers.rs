//! Where the token goes, and whom the bot trusts. Every server here is the test's own, on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::*;

#[test]
fn a_redirect_is_followed_only_within_the_apis_own_server() {
    let (world, other) = (World::racy(), GitHub::start());
    let to = |root: &str| (307, json!({}), Some(format!("Location: {root}/repos/team/kernels/pulls")));
    world.github.state().faults.push_back(to(&other.url));
    let run = world.pr("--only bugs");
    assert!(run.exit == 2 && run.stderr.contains("another server"), "{}", run.stderr);
    assert_eq!(other.state().authorized, Vec::<bool>::new());

    world.github.state().faults.push_back(to(""));
    world.run_bot("--only bugs");
    assert!(world.body(0).contains("`k.cu:3`"));
}

#[test]
fn git_gives_the_token_to_no_other_port() {
    let (world, other) = (World::new(), GitHub::start());
    world.shell(&format!("git remote set-url origin {}/team/kernels.git", other.url));
    assert_eq!(world.pr("").exit, 2);
    assert!(other.state().authorized.iter().all(|it| !it) && !other.state().authorized.is_empty());

    // Nor when the API's own server sends git there.
    world.shell(&format!("git remote set-url origin {}/team/kernels.git", world.github.url));
    world.github.state().git_moved_to = Some(other.url.clone());
    other.state().authorized.clear();
    assert_eq!(world.pr("").exit, 2);
    assert_eq!((world.github.state().authorized.clone(), other.state().authorized.clone()), (vec![true], vec![]));
}

#[test]
fn a_private_authority_is_trusted_through_ssl_cert_file() {
    let world = World::new();
    world.push("README", "no kernel");
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    world.shell(&format!(
        "cd .. && {request} -subj /CN=authority -keyout ca.key -out ca.pem && \
         {request} -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    ));
    let chain = vec![CertificateDer::from_pem_file(world.folder.path("server.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(world.folder.path("server.key")).unwrap();
    #[allow(deprecated, reason = "it is the provider that cufix is built with")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let config = Arc::new(config.unwrap().with_no_client_auth().with_single_cert(chain, key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), socket);
            BufReader::new(&mut stream).lines().map_while(Result::ok).find(String::is_empty);
            _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n[]");
        }
    });
    let run = |file: &str| {
        Run::from(world.command("--only bugs").env("GITHUB_API_URL", &url).env("SSL_CERT_FILE", file).output().unwrap())
    };
    let (refused, trusted) = (run(""), run("../ca.pem"));
    assert!(refused.exit == 2 && refused.stderr.contains("SSL_CERT_FILE"), "{}", refused.stderr);
    assert_eq!(trusted.exit, 0, "{}", trusted.stderr);
}
