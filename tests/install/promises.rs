//! Programs that were written against a release, run against today's packages.

use std::fs;
use std::path::Path;

use crate::world::*;
use crate::{
    NODE_PROJECT, build_cxx_host, build_rust_host, compile_c, compile_typescript, installed, node,
    run,
};

fn name_of(release: &Path) -> &str {
    release.file_name().unwrap().to_str().unwrap()
}

#[test]
fn a_released_rust_program_works() {
    for release in releases() {
        let program = build_rust_host(&release.join("programs/rust"), name_of(&release));
        run(&mut installed(&World::released(&release), program));
    }
}

#[test]
fn a_released_c_program_works_with_todays_header_and_with_its_own() {
    for source in ["api.c", "hooks.cpp"] {
        for release in releases_with(&format!("programs/{source}")) {
            let own_header = format!("-I{}", release.join("c-headers").display());
            for (suffix, mut options) in [("source", vec![]), ("binary", vec![&*own_header])] {
                options.push("-lstdc++");
                let name = format!("{}-{suffix}", name_of(&release));
                let program = compile_c(&release.join("programs").join(source), &name, &options);
                run(&mut installed(&World::released(&release), program));
            }
        }
    }
}

#[test]
fn a_released_node_program_works() {
    for release in releases() {
        let script = format!("{}-api.mjs", name_of(&release));
        fs::copy(release.join("programs/api.mjs"), NODE_PROJECT.join(&script)).unwrap();
        run(&mut node(&World::released(&release), &script));
    }
}

#[test]
fn released_cxx_and_typescript_hosts_agree() {
    for release in releases_with("programs/host.ts") {
        let (name, world) = (name_of(&release), World::released(&release));
        let programs = release.join("programs");
        fs::create_dir(NODE_PROJECT.join(name)).unwrap();
        fs::copy(programs.join("host.ts"), NODE_PROJECT.join(name).join("host.ts")).unwrap();
        compile_typescript(&NODE_PROJECT.join(name), &["host.ts"]);
        let cxx = build_cxx_host(&programs, &format!("{name}-cxx"));
        let from_cxx = run(&mut installed(&world, cxx)).stdout;
        let from_node = run(&mut node(&world, &format!("{name}/host.js"))).stdout;
        assert!(from_cxx == from_node && from_cxx.lines().count() == 800);
    }
}
