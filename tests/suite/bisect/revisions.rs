//! `compare --rev`.

use super::*;

fn compare(repository: &Repository, revisions: &str) -> Cmd {
    quick("compare", repository).words(revisions)
}

#[test]
fn revisions_are_compared_and_built_once_for_each_command() {
    let repository = history(&[4, 40]);
    repository.git(&["tag", "-a", "-m", "release", "v1", "HEAD~"]);
    let out = compare(&repository, "--rev old=v1 --rev patch=main").run();
    out.exits(1).stdout_has("(change 1)");
    let study = serde_json::from_str(&out.file("out.json")).unwrap();
    check_schema(&study, "study.schema.json");
    let revision = &study["targets"][0]["revision"];
    assert_eq!(revision["commit"], repository.hash("change 0"));

    let plan = "format_version = 1\n[[target]]\nname = 'old'\nrev = 'v1'";
    let again = || {
        quick("sweep", &repository)
            .file("plan.toml", plan)
            .words("--plan plan.toml --rounds 1")
    };
    again().run().succeeds();
    assert_eq!(repository.built(), ["change 0", "change 1"]);
    again()
        .arg(format!("{} another", repository.make()))
        .run()
        .succeeds();
    assert_eq!(repository.built().len(), 3);
}

#[test]
fn a_revision_that_does_not_build_fails_as_a_target_would() {
    let repository = history(&[4]);
    repository.commit("broken", &[("before", "echo a typo; exit 2")]);
    for (revisions, code) in [("a=HEAD~ --rev b=HEAD", 125), ("a=HEAD --rev b=HEAD~", 128)] {
        let out = compare(&repository, &format!("--rev {revisions}")).run();
        out.exits(code).stderr_has("a typo").stderr_has("build.log");
    }
}

#[test]
fn a_shallow_clone_serves_a_commit_that_is_on_none_of_its_branches() {
    let repository = history(&[4, 4]);
    repository.git(&["checkout", "-qb", "topic"]);
    commit(&repository, "topic", 4);
    let (origin, clone) = (repository.path(), repository.path().join("clone"));
    let origin = format!("file://{}", origin.display());
    let arguments = [
        "clone",
        "-q",
        "--depth=1",
        "--no-single-branch",
        "-b",
        "main",
    ];
    repository.git(&[&arguments[..], &[&origin, "clone"]].concat());
    let sweep = quick("sweep", &repository).arg("--repo").arg(clone);
    sweep
        .words("--rev a=origin/topic --rounds 1")
        .run()
        .succeeds();
    assert_eq!(repository.built(), ["topic"]);
}

#[test]
fn a_commit_whose_files_a_partial_clone_lacks_is_not_built() {
    let repository = history(&[4, 40]);
    repository.git(&["config", "uploadpack.allowFilter", "true"]);
    let origin = format!("file://{}", repository.path().display());
    repository.git(&["clone", "-q", "--filter=blob:none", &origin, "clone"]);
    let sweep = quick("sweep", &repository).words("--rev a=HEAD~ --rounds 1 --repo");
    let out = sweep.arg(repository.path().join("clone")).run();
    out.exits(1).stderr_has("lacks some of its files");
    assert!(repository.built().is_empty());
}
