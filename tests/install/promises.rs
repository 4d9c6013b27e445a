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
    for release in releases() {
        let own_header = format!("-I{}", release.join("c-headers").display());
        for (suffix, options) in [("source", vec![]), ("binary", vec![own_header.as_str()])] {
            let name = format!("{}-{suffix}", name_of(&release));
            let program = compile_c(&release.join("programs/api.c"), &name, &options);
            run(&mut installed(&World::released(&release), program));
        }
    }
}

#[test]
fn released_cxx_and_node_programs_work_and_agree() {
    for release in releases() {
        let (name, world) = (name_of(&release), World::released(&release));
        let programs = release.join("programs");
        fs::create_dir(NODE_PROJECT.join(name)).unwrap();
        for file in ["api.mjs", "host.ts"] {
            fs::copy(programs.join(file), NODE_PROJECT.join(name).join(file)).unwrap();
        }
        run(&mut node(&world, &format!("{name}/api.mjs")));

        compile_typescript(&NODE_PROJECT.join(name), &["host.ts"]);
        let cxx = build_cxx_host(&programs, &format!("{name}-cxx"));
        let from_cxx = run(&mut installed(&world, cxx)).stdout;
        let from_node = run(&mut node(&world, &format!("{name}/host.js"))).stdout;
        assert!(from_cxx == from_node && from_cxx.lines().count() == 800);
    }
}
