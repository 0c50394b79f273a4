//! Passwords: every method, and every place that one can come from.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;

use super::*;

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let rules = "host all clear 127.0.0.1/32 password\nhost all hashed 127.0.0.1/32 md5\n\
        host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256";
    let server = Server::builder().hba(rules).start();
    server.query(
        "SET password_encryption = 'scram-sha-256';
         CREATE USER clear PASSWORD 'secret';
         CREATE USER salted PASSWORD 'secret';
         CREATE USER prepared PASSWORD 'IX';
         CREATE USER prohibited PASSWORD E'\\xc2\\xad\\x07';
         CREATE USER unassigned PASSWORD E'pa\\xe1\\xb4\\xacss';
         CREATE USER aleph PASSWORD E'x\\xe2\\x84\\xb5y';
         CREATE USER rotated PASSWORD 'first';
         CREATE USER escaped PASSWORD 'a:b\\c';
         SET password_encryption = 'md5';
         CREATE USER hashed PASSWORD 'secret';",
    );
    server
});

fn as_user(command: Cmd, user: &str) -> Cmd {
    command.on(&SERVER.tcp().as_user(user))
}

#[test]
fn each_method_takes_the_right_password_only() {
    for user in ["clear", "hashed", "salted"] {
        let cases = [
            ("password=secret", CONNECTS),
            ("password=wrong", Err("password authentication failed")),
            ("password=''", Err("fe_sendauth: no password supplied")),
        ];
        expect_each(&SERVER.tcp().as_user(user), &cases);
    }
}

#[test]
fn scram_passwords_go_through_saslprep_if_they_can() {
    let cases = [
        ("user=prepared password=I\u{ad}X", CONNECTS),
        ("user=prepared password=\u{2168}", CONNECTS),
        ("user=unassigned password=pa\u{1d2c}ss", CONNECTS),
        ("user=aleph password=x\u{2135}y", CONNECTS),
        ("user=prohibited password=\u{ad}\u{7}", CONNECTS),
    ];
    expect_each(&SERVER.tcp(), &cases);
}

#[test]
fn require_auth_limits_what_the_server_may_ask() {
    let cases = [
        ("require_auth=none", CONNECTS),
        ("require_auth=!md5", CONNECTS),
        ("require_auth=!none", Err("did not complete authentication")),
        (
            "user=clear require_auth=md5",
            Err("requested a cleartext password"),
        ),
        (
            "user=hashed require_auth=!md5",
            Err("requested a hashed password"),
        ),
        (
            "user=salted require_auth=none",
            Err("requested SASL authentication"),
        ),
        (
            "user=salted password=secret require_auth=oauth",
            Err("requested SCRAM-SHA-256"),
        ),
        (
            "user=salted password=secret require_auth=md5,scram-sha-256",
            CONNECTS,
        ),
        ("channel_binding=require", Err("without channel binding")),
        (
            "user=clear channel_binding=require",
            Err("not supported by server"),
        ),
        ("user=salted channel_binding=require", Err("SSL not in use")),
    ];
    expect_each(&SERVER.tcp(), &cases);
}

#[test]
fn the_password_file_is_used_if_it_is_private() {
    let lines = format!(
        "*:1:*:*:other\n127.0.0.1:{}:*:*:a\\:b\\\\c\n",
        SERVER.port()
    );
    let with_file = |command, user| as_user(command, user).file(".pgpass", &lines);
    expect(CONNECTS, |command| with_file(command, "escaped"));
    expect(Err("password retrieved from file"), |command| {
        with_file(command, "salted")
    });
    expect(CONNECTS, |command| {
        with_file(command, "salted").env("PGPASSWORD", "secret")
    });

    let command = with_file(one_query(rbench(), "SELECT 1"), "escaped");
    fs::set_permissions(command.dir().join(".pgpass"), Permissions::from_mode(0o640)).unwrap();
    let output = command.run();
    output
        .exits(1)
        .stderr_has("has group or world access")
        .stderr_has("no password supplied");
}

#[test]
fn one_prompt_serves_every_connection() {
    let output = like_pgbench("SELECT 1", |command| {
        as_user(command, "salted")
            .words("-C -c 4 -j 2")
            .stdin("secret\n")
    });
    assert_eq!(output.succeeds().stderr, "Password: \n");
    expect(Err("password authentication failed"), |command| {
        as_user(command, "salted").stdin("wrong\nsecret\n")
    });
}

#[test]
fn a_terminal_does_not_echo_the_password() {
    let start = || {
        let running = as_user(one_query(rbench(), "SELECT 1"), "salted")
            .on_terminal()
            .spawn();
        running.wait_for("Password: ");
        running
    };
    let running = start();
    running.type_text("secret\n");
    running.wait().succeeds().lacks("secret");

    let running = start();
    running.signal(Signal::SIGINT);
    assert_ne!(running.wait().code, Some(0));
}

#[test]
fn reconnecting_works_with_the_key_cache_and_without() {
    for options in ["", "--no-scram-cache"] {
        let command = as_user(rbench(), "salted").env("PGPASSWORD", "secret");
        let output = command
            .script("SELECT 1")
            .words("-n -C -c 4 -t 3")
            .words(options)
            .run();
        assert_eq!(output.succeeds().processed(), 12);
    }
}

#[test]
fn scram_keys_stand_in_for_the_password() {
    let verifier = SERVER.query("SELECT rolpassword FROM pg_authid WHERE rolname = 'salted'");
    let parts: Vec<_> = verifier.split(['$', ':']).collect();
    let (rounds, salt) = (
        parts[1].parse().unwrap(),
        BASE64_STANDARD.decode(parts[2]).unwrap(),
    );
    let (digest, mut salted) = (MessageDigest::sha256(), [0; 32]);
    openssl::pkcs5::pbkdf2_hmac(b"secret", &salt, rounds, digest, &mut salted).unwrap();
    let key = PKey::hmac(&salted).unwrap();
    let client_key = Signer::new(digest, &key)
        .unwrap()
        .sign_oneshot_to_vec(b"Client Key");
    let client_key = BASE64_STANDARD.encode(client_key.unwrap());
    let keys = |server_key| {
        format!("password=unused scram_client_key={client_key} scram_server_key={server_key}")
    };
    let cases = [
        (&*keys(parts[4]), CONNECTS),
        (&*keys(parts[3]), Err("incorrect server signature")),
    ];
    expect_each(&SERVER.tcp().as_user("salted"), &cases);
}

#[test]
fn each_connection_gets_the_password_that_the_file_has_then() {
    let prepare = |command: Cmd| {
        SERVER.query("ALTER USER rotated PASSWORD 'first'");
        let command = command
            .file(".pgpass", "*:*:*:*:first")
            .file("next", "*:*:*:*:other");
        as_user(command, "rotated").words("-C -t 2")
    };
    let script = |change| format!("ALTER USER rotated PASSWORD 'other';\n\\shell {change}");
    let output = like_pgbench(&script("cp next .pgpass"), prepare);
    assert_eq!(output.succeeds().processed(), 2);
    let exposed = prepare(one_query(rbench(), &script("chmod 644 .pgpass"))).run();
    exposed.exits(2).stderr_has("has group or world access");
}
