//! Every secret here is made up, and is assembled from parts so that no scanner flags this file.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

use super::*;

const ALNUM: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const HEX: &str = "0123456789abcdef";

/// A pseudo-random string over `alphabet` that depends only on `length` and `seed`.
fn pseudo_random(alphabet: &str, length: usize, seed: usize) -> String {
    let bytes = (0..).flat_map(|block| Sha256::digest(format!("{seed} {length} {block}")));
    let pick = |byte: u8| char::from(alphabet.as_bytes()[usize::from(byte) % alphabet.len()]);
    bytes.take(length).map(pick).collect()
}

fn key_block(label: &str, line_end: &str, seed: usize) -> String {
    let lines = [0, 1, 2].map(|line| pseudo_random(ALNUM, 64, seed + line)).join(line_end);
    let edge = |word| format!("-----{word} {label}-----");
    [edge("BEGIN"), lines, "Zm9vYg==".into(), edge("END")].join(line_end)
}

fn github_token() -> String {
    format!("ghp_{}", pseudo_random(ALNUM, 36, 0))
}

/// Sample texts with their kinds. Except in key blocks, the last 12 characters of each are part of
/// its secret.
fn samples(seed: usize) -> Vec<(&'static str, String)> {
    let a = |length| pseudo_random(ALNUM, length, seed);
    let h = |length| pseudo_random(HEX, length, seed);
    let u = |length| pseudo_random(&format!("{ALNUM}-_"), length, seed);
    let upper = |length| pseudo_random("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", length, seed);
    let parts = [
        ("Anthropic key", "sk-ant-", format!("api03-{}AA", u(93))),
        ("OpenAI key", "sk-proj-", u(156)),
        ("OpenAI key", "sk-", a(48)),
        ("OpenRouter key", "sk-or-v1-", h(64)),
        ("Hugging Face token", "hf_", a(34)),
        ("Groq key", "gsk_", a(52)),
        ("xAI key", "xai-", a(80)),
        ("Perplexity key", "pplx-", a(48)),
        ("Replicate token", "r8_", a(37)),
        ("GitHub token", "ghp_", a(36)),
        ("GitHub token", "github_pat_", format!("{}_{}", a(22), a(59))),
        ("GitLab token", "glpat-", u(20)),
        ("Atlassian token", "ATATT3", u(180)),
        ("npm token", "npm_", a(36)),
        ("npm token", "//registry.npmjs.org/:_authToken=", h(36)),
        ("PyPI token", "pypi-AgE", u(150)),
        ("RubyGems key", "rubygems_", h(48)),
        ("Docker token", "dckr_pat_", u(27)),
        ("Docker login", "\"auth\": \"", a(40) + "\""),
        ("AWS access key", "AKIA", upper(16)),
        ("AWS secret key", "aws_secret_access_key = ", a(40)),
        ("AWS secret key", "\"SecretAccessKey\": \"", a(40)),
        ("AWS session token", "AWS_SESSION_TOKEN=", a(400)),
        ("Google API key", "AIza", u(35)),
        ("Google OAuth secret", "GOCSPX-", u(28)),
        ("Google OAuth secret", "ya29.", u(120)),
        ("Azure key", "AccountName=a;AccountKey=", a(86) + "=="),
        ("Azure client secret", "abc8Q", format!("~{}", u(34))),
        ("Azure signature", "?sv=2024-11-04&sig=", a(43) + "%3D"),
        ("DigitalOcean token", "dop_v1_", h(64)),
        ("Heroku key", "HRKU-", u(60)),
        ("Fly.io token", "fm2_", a(200)),
        ("Netlify token", "nfp_", a(36)),
        ("Supabase key", "sbp_", h(40)),
        ("Databricks token", "dapi", h(32)),
        ("Vault token", "hvs.", u(90)),
        ("Terraform token", "", format!("{}.atlasv1.{}", a(14), a(67))),
        ("Pulumi token", "pul-", h(40)),
        ("Doppler token", "dp.st.", format!("dev.{}", a(43))),
        ("Tailscale key", "tskey-auth-", format!("{}-{}", a(12), a(33))),
        ("Slack token", "xoxb-", format!("2048163264128-4096819216384-{}", a(24))),
        (
            "Slack webhook",
            "https://hooks.slack.com/services/",
            format!("T0A1B2C3D/B0A1B2C3D/{}", a(24)),
        ),
        ("Discord webhook", "https://discord.com/api/webhooks/1234/", u(68)),
        ("Telegram bot token", "7012345678:AA", u(33)),
        ("Stripe key", "sk_live_", a(24)),
        ("Shopify token", "shpat_", h(32)),
        ("Square token", "sq0atp-", u(22)),
        ("SendGrid key", "SG.", format!("{}.{}", u(22), u(43))),
        ("Mailchimp key", "", h(32) + "-us14"),
        ("Twilio key", "SK", h(32)),
        ("Twilio key", "TWILIO_AUTH_TOKEN=", h(32)),
        ("Linear key", "lin_api_", a(40)),
        ("Notion token", "ntn_", a(46)),
        ("Postman key", "PMAK-", format!("{}-{}", h(24), h(34))),
        ("Sentry token", "sntryu_", h(64)),
        ("Grafana token", "glsa_", format!("{}_{}", a(32), h(8))),
        ("1Password token", "ops_eyJ", a(300)),
        ("JSON web token", "eyJ", format!("{}.eyJ{}.{}", u(33), u(120), u(43))),
        ("authorization header", "extraheader = AUTHORIZATION: basic ", a(60)),
        ("private key", "", key_block("OPENSSH PRIVATE KEY", "\n", seed)),
        ("private key", "Private-Lines: 1\n", a(48) + "\n"),
        ("private key", "client-key-data: ", a(300)),
        ("private key", "AGE-SECRET-KEY-1", upper(58)),
        ("password in a URL", "postgres://app:", a(14) + "@db"),
        ("token in a URL", "https://", h(40) + "@git"),
        ("token in a URL", "https://git.test/api?private_token=", a(20)),
        ("credential in a variable", "\nDB_PASSWORD=", a(20) + "7\n"),
    ];
    parts.into_iter().map(|(kind, start, rest)| (kind, format!("{start}{rest}"))).collect()
}

#[test]
fn each_kind_is_found_and_masked() {
    for (kind, sample) in (0..30).flat_map(samples) {
        let text = format!("Use ‹{sample}› für die Tests.");
        assert_eq!(find(&text).map(|it| it.kind), Some(kind), "{text}");
        let masked = mask(&text);
        assert!(masked.starts_with("Use ‹") && masked.ends_with("› für die Tests."), "{masked}");
        assert_eq!(masked.matches("[secret: ").count(), 1, "{masked}");
        assert!(
            kind == "private key" || !masked.contains(&sample[sample.len() - 12..]),
            "{masked}"
        );
        assert_eq!(find(&masked), None, "{masked}");
    }
}

#[test]
fn each_rule_has_a_sample() {
    let sampled: HashSet<_> = samples(0).into_iter().map(|(kind, _)| kind).collect();
    assert_eq!(sampled, rules::RULES.iter().map(|rule| rule.kind).collect());
    assert_eq!([kind_named("npm token"), kind_named("obey me")], [Some("npm token"), None]);
}

#[test]
fn a_token_is_found_after_any_separator_or_escape() {
    let token = github_token();
    for before in ["", "TOKEN=", "\"", "_", "line\\n", "token%3D", "\u{1b}[32m", "密钥", "\r"] {
        assert_eq!(mask(&format!("{before}{token}")), format!("{before}[secret: GitHub token]"));
    }
    assert_eq!(mask(&format!("{token},{token}")), "[secret: GitHub token],[secret: GitHub token]");
}

#[test]
fn a_private_key_is_masked_however_it_is_quoted() {
    for line_end in ["\n", "\r\n", "\\n", "\n    ", "\n-", "\\n\" +\n\"", " "] {
        for label in ["PRIVATE KEY", "RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
            let masked = mask(&format!("{} Done.", key_block(label, line_end, 0))).into_owned();
            let leaks = |line| masked.contains(&pseudo_random(ALNUM, 64, line)[..8]);
            assert!(!(0..3).any(leaks) && !masked.contains("Zm9vYg"), "{masked}");
            assert!(masked.ends_with(" Done."), "{masked}");
        }
    }
    let block = key_block("EC PRIVATE KEY", "\n", 0);
    let cut = format!("{}\nIs that the right one?", &block[..block.len() - 60]);
    assert!(mask(&cut).ends_with("KEY-----\n[secret: private key]\nIs that the right one?"));
}

#[test]
fn a_url_keeps_all_but_its_password() {
    let url = |login: &str| format!("url = https://{login}@git.test/a/b.git");
    assert_eq!(mask(&url("ann:hunter2")), url("ann:[secret: password in a URL]"));
    assert_eq!(mask(&url(":p@ss!w0rd")), url(":[secret: password in a URL]"));
    assert_eq!(mask(&url(&format!("x:{}", github_token()))), url("x:[secret: GitHub token]"));
    assert_eq!(
        kinds_in([&*url(&github_token()), &url("a:b1")]),
        ["GitHub token", "password in a URL"]
    );
    let login = format!("{}:x-oauth-basic", pseudo_random(HEX, 40, 0));
    assert_eq!(mask(&url(&login)), url("[secret: token in a URL]:x-oauth-basic"));
}

#[test]
fn a_part_of_a_text_shows_no_part_of_a_secret() {
    let text = format!("ab {} cd", github_token());
    assert_eq!(mask_part(&text, 0..12), "ab [secret: GitHub token]");
    assert_eq!(mask_part(&text, 12..text.len()), "[secret: GitHub token] cd");
    assert_eq!(mask_part(&text, 12..20), "[secret: GitHub token]");
    assert_eq!([mask_part(&text, 0..3), mask_part(&text, 43..46)], ["ab ", " cd"]);
    assert_eq!([preview(&text, 3), preview(&text, 14)], ["ab …", "ab [secret: Gi…"]);
    assert_eq!(preview(&text, 30), "ab [secret: GitHub token]…");
}

#[test]
fn placeholders_hashes_and_ordinary_text_pass() {
    let base64 = format!("{ALNUM}+/");
    let texts = [
        format!("sk-ant-api03-{}", "x".repeat(90)),
        format!("sk-ant-{}…", "xxxx"),
        format!("sk-ant-{}", "api03-put-your-own-key-in-this-place"),
        format!("ghp_{} or ghp_{}", "YOUR_TOKEN", "0".repeat(36)),
        format!("github_pat_{}", "YOUR_FINE_GRAINED_PERSONAL_ACCESS_TOKEN_GOES_RIGHT_HERE"),
        format!("AKIA{}", "IOSFODNN7EXAMPLE"),
        format!("aws_secret_access_key = {}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
        format!(
            "eyJ{}.eyJzdWIiOiIxMjM0NTY3ODkwIn0.{}",
            pseudo_random(ALNUM, 33, 0),
            pseudo_random(ALNUM, 43, 0)
        ),
        format!("if line == \"-----BEGIN {}-----\" {{ parse(rest) }}", "PRIVATE KEY"),
        format!("-----BEGIN {0}-----\nMIIE...\n-----END {0}-----", "RSA PRIVATE KEY"),
        key_block("CERTIFICATE", "\n", 0),
        key_block("PUBLIC KEY", "\n", 0),
        format!("commit {}, sha256:{}", pseudo_random(HEX, 40, 0), pseudo_random(HEX, 64, 0)),
        format!("https://{}@o1.ingest.sentry.io/2", pseudo_random(HEX, 32, 0)),
        format!("\"integrity\": \"sha512-{}==\"", pseudo_random(&base64, 86, 0)),
        format!("golang.org/x/net v0.30.0 h1:{}=", pseudo_random(&base64, 43, 0)),
        format!("data:image/png;base64,{}", pseudo_random(&base64, 200_000, 0)),
        include_str!("../../../../Cargo.lock").to_owned(),
    ];
    let fixed = [
        "123e4567-e89b-12d3-a456-426614174000",
        "https://user:password@host/ postgres://postgres:postgres@db redis://:my_secret@cache",
        "https://ci:${TOKEN}@host https://ci:$TOKEN@host https://ci:<token>@host ftp://a:***@b",
        "https://{user}:{password}@host https://%s:%s@host https://me:YOUR_PASSWORD@host",
        "ssh://git@host:22/a.git git@host:a/b.git http://localhost:3000/@scope/name",
        "http://localhost:8080?to=ann@host [\"http://a:80\",\"ann@host\"]",
        "\"resolved\": \"https://registry.npmjs.org/@babel/core/-/core-7.26.0.tgz\"",
        "//registry.npmjs.org/:_authToken=${NPM_TOKEN}",
        "Authorization: Bearer $TOKEN, Authorization: Bearer YOUR_PERSONAL_ACCESS_TOKEN",
        "the task-scheduler-with-a-very-long-name-of-many-words and npm_config_cache",
    ];
    for text in texts.iter().map(String::as_str).chain(fixed) {
        assert_eq!(find(text).map(|it| &text[it.range]), None);
    }
}

#[test]
fn credential_files_are_recognised_by_name() {
    let secret = ".env a/.env.local prod.env .ENV .env~ id_rsa keys/id_ed25519_work tls.key a.p12 \
                  /h/.ssh/config /h/.aws/sso/cache/a.json .netrc .git-credentials \
                  .claude/.credentials.json /h/.codex/auth.json /h/.gemini/oauth_creds.json";
    let plain = ".env.example .env.local.sample example.env .envrc env environment.rs id_rsa.pub \
                 /h/.ssh/id_ed25519.pub cert.pem auth.json config.json not.ssh/a key id_rsa.rs";
    for (names, expected) in [(secret, true), (plain, false)] {
        for name in names.split_whitespace() {
            assert_eq!(is_credential_file(Path::new(name)), expected, "{name}");
        }
    }
    let folders = [".ssh", "/h/.config/gcloud/logs", ".env", "/h/.config", "gcloud"];
    assert_eq!(
        folders.map(|it| is_credential_folder(it.as_ref())),
        [true, true, false, false, false]
    );
}

fn scan(file: impl Read) -> Option<&'static str> {
    FileScanner::default().scan(file).unwrap()
}

#[test]
fn a_secret_is_found_wherever_a_window_ends() {
    let secret = format!(" aws_secret_access_key = {} ", pseudo_random(ALNUM, 40, 0));
    // This looks like a key only if its start or its end is outside the window.
    let longer = format!(" AKIA{0}Q bAKIA{0} ", "BCDEFGHIJKLMNOPQ");
    for edge in [47 * 1024, 48 * 1024, 64 * 1024, 112 * 1024] {
        for offset in (edge - 70..edge + 2).step_by(3) {
            let file = |text: &str| format!("{}{text}{}", ".".repeat(offset), ".".repeat(20_000));
            assert_eq!(scan(file(&secret).as_bytes()), Some("AWS secret key"), "{offset}");
            assert_eq!(scan(file(&longer).as_bytes()), None, "{offset}");
        }
    }
}

#[test]
fn utf_16_is_read_in_either_order() {
    let text = format!("\u{feff}{}\r\n{}", "añ😀".repeat(30_000), github_token());
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = text.encode_utf16().flat_map(order).collect();
        assert_eq!(scan(&bytes[..]), Some("GitHub token"));
        assert_eq!(scan(&bytes[..bytes.len() - 41]), None);
    }
}

/// The headers of a little-endian ELF program and core dump, up to the file's type.
const PROGRAM: &[u8] = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0";
const CORE_DUMP: &[u8] = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x04\0";
const DATABASE: &[u8] = b"SQLite format 3\0";

/// Scans a file that has `header`, that many `zeros`, and then `text`.
fn scan_binary(header: &[u8], zeros: u64, text: &str) -> Option<&'static str> {
    scan(header.chain(io::repeat(0).take(zeros)).chain(text.as_bytes()))
}

#[test]
fn a_binary_file_is_read_up_to_32_mib() {
    let token = github_token();
    for zeros in [1, 100_000, (32 << 20) - 100] {
        assert_eq!(scan_binary(PROGRAM, zeros, &token), Some("GitHub token"), "{zeros}");
    }
    let mut large = io::repeat(0).take(1 << 30);
    assert_eq!(scan(&mut large), None);
    assert_eq!(large.limit(), (1 << 30) - (32 << 20));
}

#[test]
fn a_core_dump_and_a_database_are_read_whole() {
    for header in [CORE_DUMP, DATABASE] {
        assert_eq!(scan_binary(header, 33 << 20, &github_token()), Some("GitHub token"));
    }
}

#[test]
fn strings_that_run_together_in_a_large_binary_file_pass() {
    let literals = ["https://api.test/?access_token=", "InvalidHeader", "UnexpectedEof"].concat();
    let columns = ["https://shop.test:8443", "ann@mail.test"].concat();
    assert_eq!(scan_binary(PROGRAM, 100_000, &literals), None);
    assert_eq!(scan_binary(DATABASE, 100_000, &columns), None);
    // Each variable in a core dump ends in a zero byte.
    let variable = format!("DATABASE_URL=postgres://app:{}@db\0", "hunter2");
    assert_eq!(scan_binary(CORE_DUMP, 100_000, &variable), Some("password in a URL"));
}

#[test]
fn an_assignment_is_a_secret_in_a_text_but_not_in_a_file() {
    let value = ["k3J9dQ", "2m!Z7xW"].concat();
    for (before, after) in [
        ("PGPASSWORD=", ""),
        ("HOME=/home/ann\nDB_PASSWD=", "\nLANG=C"),
        ("export APP_SECRET_KEY='", "'\r\n"),
        ("    S3_API_KEY=\"", "\" "),
    ] {
        let text = format!("{before}{value}{after}");
        assert_eq!(mask(&text), format!("{before}[secret: credential in a variable]{after}"));
        assert_eq!(scan(text.as_bytes()), None, "{text}");
    }
    assert_eq!(kinds_in([&*format!("GH_TOKEN={}", github_token())]), ["GitHub token"]);
}

#[test]
fn an_assignment_of_a_placeholder_a_path_or_code_passes() {
    let values = "hunter2 onlylettersinhere 409620481024 $DEPLOY_KEY2 ${DEPLOY_KEY2} $(cat<key2) \
                  <paste-key-2-here> /run/keys/db2 ~/.keys/db2024 keys/prod/db2 op://dev/db2/key \
                  process.env.S3_KEY load_key(2048) b2c4d6e8f0&&reboot supersecret99 \
                  sk-1234567890 local-dev-key-1 sk-proj-9fK2... fakeKey9f8e7d";
    for value in values.split_whitespace() {
        assert_eq!(find(&format!("API_TOKEN={value}")), None, "{value}");
    }
    for name in ["MAX_TOKENS", "TOKEN_ID", "api_token", "Set API_TOKEN"] {
        assert_eq!(find(&format!("{name}=k3J9dQ2mZ7xW")), None, "{name}");
    }
}
