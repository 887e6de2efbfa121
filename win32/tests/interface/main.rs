//! The headers, the library's symbols and the manual, held against one another.

#![cfg(all(unix, not(loom)))]

#[path = "../support/mod.rs"]
mod support;

use std::{collections::BTreeSet, fs, path::PathBuf, process::Command};

use support::*;

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(source(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|end| end == extension)).collect()
}

fn text_of(files: Vec<PathBuf>) -> String {
    files.into_iter().map(|file| fs::read_to_string(file).unwrap()).collect()
}

/// The functions that `windows.h` and its neighbours declare.
fn declared() -> BTreeSet<String> {
    let headers = text_of(files_in("include", "h"));
    let lines = headers.lines().filter(|line| line.starts_with("THREADWELL_API("));
    let names: BTreeSet<_> = lines.map(|line| line.split(',').nth(1).unwrap().trim().to_owned()).collect();
    assert!(names.contains("CreateThreadpoolWork"));
    names
}

/// The compilers that are installed, the system's own at least.
fn installed(names: [&'static str; 2]) -> impl Iterator<Item = &'static str> {
    names.into_iter().filter(move |name| *name == names[0] || Command::new(name).arg("--version").output().is_ok())
}

#[test]
fn each_header_compiles_alone_as_c99() {
    succeed(compiler("cc").args(["-std=c99", "-fsyntax-only", "-xc"]).args(files_in("include", "h")));
}

#[test]
fn a_program_compiles_clean_in_every_dialect() {
    let c = installed(["cc", "clang"]).flat_map(|name| [(name, "-xc", "-std=c99"), (name, "-xc", "-std=c11")]);
    for (name, language, standard) in c.chain(installed(["c++", "clang++"]).map(|name| (name, "-xc++", "-std=c++17"))) {
        for width in ["-UUNICODE", "-DUNICODE"] {
            let mut command = compiler(name);
            command.args([language, standard, width, "-pedantic", "-Wshadow", "-Wstrict-aliasing", "-O2"]);
            command.arg(source("tests/interface/dialects.c")).args(["-x", "none"]);
            assert_eq!(succeed(&mut Command::new(link(&mut command, "dialects"))), "counted 3\n", "{command:?}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_library_exports_what_is_declared_and_only_under_its_prefix() {
    let listing = succeed(Command::new("nm").args(["-D", "--defined-only", "--format=posix"]).arg(library()));
    let symbols = listing.lines().map(|line| line.split(' ').next().unwrap());
    let plain =
        |symbol: &str| symbol.strip_prefix("threadwell_").unwrap_or_else(|| panic!("{symbol} is exported")).to_owned();
    let exported = symbols.map(plain).collect();
    assert_eq!(declared().difference(&exported).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_manual_names_every_function() {
    let manual = text_of(files_in("../docs", "md"));
    let words: BTreeSet<_> = manual.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let is_named =
        |name: &String| words.contains(name.strip_suffix(['A', 'W']).unwrap_or(name)) || words.contains(&**name);
    assert_eq!(declared().into_iter().filter(|name| !is_named(name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_rule_has_a_case() {
    let (manual, cases) = (text_of(vec![source("../docs/behaviour.md")]), text_of(files_in("tests/c", "c")));
    let is_rule = |word: &&str| word.split_once('-').is_some_and(|(_, number)| number.parse::<u8>().is_ok());
    let for_c = manual.lines().filter(|line| !line.contains("| **Rust** "));
    let rules: Vec<_> = for_c.filter_map(|line| line.strip_prefix("| ")?.split(' ').next()).filter(is_rule).collect();
    assert!(rules.contains(&"LEGACY-9"));
    let cited: BTreeSet<_> =
        cases.lines().filter_map(|line| line.split('"').nth(1)).flat_map(str::split_whitespace).collect();
    assert_eq!(rules.into_iter().filter(|rule| !cited.contains(rule)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn every_c_snippet_in_the_manual_runs() {
    let manual = text_of([files_in("..", "md"), files_in("../docs", "md")].concat());
    let snippets: Vec<_> = manual.split("\n```c\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(!snippets.is_empty());
    for snippet in snippets {
        let file = workshop().join("snippet.c");
        fs::write(&file, snippet).unwrap();
        let program = link(compiler("cc").arg("-Wno-unused-parameter").arg(file), "snippet");
        assert_ne!(succeed(&mut Command::new(program)), "", "{snippet}");
    }
}
