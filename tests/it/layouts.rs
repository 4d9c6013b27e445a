//! Layout facts against `sizeof`, `alignof` and `offsetof` in an ordinary compiled program.

use crate::facts::each;
use crate::world::*;

#[test]
fn facts_agree_with_an_ordinary_program() {
    let mut header = [
        "sys/stat.h",
        "netinet/in.h",
        "sys/epoll.h",
        "zlib.h",
        "string",
        "optional",
        "eigen3/Eigen/Core",
        "nlohmann/json.hpp",
        "cstdio",
    ]
    .map(|name| format!("#include <{name}>\n"))
    .concat();
    let real = [
        "struct stat",
        "sockaddr_in6",
        "epoll_event",
        "z_stream",
        "std::string",
        "std::optional<double>",
        "Eigen::Matrix4f",
        "nlohmann::json",
    ];
    let (mut random, mut names) = (fastrand::Rng::with_seed(5), real.map(str::to_owned).to_vec());
    let mut kinds = ["char", "short", "int", "long", "double", "long double", "void *", "bool"]
        .map(str::to_owned)
        .to_vec();
    for number in 0..60 {
        let members = (0..random.usize(1..7)).map(|at| {
            match (random.u8(..10), random.choice(&kinds).unwrap()) {
                (0, _) => format!("unsigned f{at} : {};", random.u8(1..30)),
                (1, kind) => format!("{kind} f{at}[{}];", random.u8(1..4)),
                (2, kind) => format!("private: alignas(32) {kind} f{at};"),
                (3, _) => {
                    format!("public: union {{ int f{at}; struct {{ char g{at}; long h{at}; }}; }};")
                }
                (4, _) => format!("virtual void m{number}_{at}() {{}}"),
                (_, kind) => format!("{kind} f{at};"),
            }
        });
        let members: String = members.collect();
        let base = if number > 0 && random.u8(..3) == 0 {
            format!(": R{}", random.u32(..number))
        } else {
            String::new()
        };
        header += &format!(
            "struct {} R{number} {base} {{ {members} }};\n",
            if random.u8(..6) == 0 { "__attribute__((packed))" } else { "" }
        );
        names.push(format!("R{number}"));
        kinds.extend((number < 8).then(|| format!("R{number}")));
    }
    let world = World::new();
    world.write("h.h", &header);
    let answer = world.ask(&json!({"headers": ["h.h"], "compileOptions": ["-w"], "requestedFacts": Vec::from_iter(names.iter().map(|it| json!({"type": it})))}));

    let (mut program, mut expected) = (String::new(), String::new());
    let mut compare = |expression: String, fact: u64| {
        program +=
            &format!("std::printf(\"%s %zu\\n\", \"{expression}\", std::size_t({expression}));\n");
        expected += &format!("{expression} {fact}\n");
    };
    for (name, facts) in names.iter().zip(each(&answer.succeeds()["requestedCppFacts"])) {
        let number = |value: &Value| value.as_u64().unwrap();
        compare(format!("sizeof({name})"), number(&facts["size"]));
        compare(format!("alignof({name})"), number(&facts["align"]));
        if let Some(line) =
            name.strip_prefix('R').and_then(|at| header.lines().nth(9 + at.parse::<usize>().ok()?))
        {
            let declared = line
                .split([' ', ';', '['])
                .filter(|word| word.len() == 2 && word.starts_with(['f', 'g', 'h']));
            assert!(
                declared.eq(each(&facts["fields"]).map(|it| it["name"].as_str().unwrap())),
                "{line}"
            );
        }
        for field in each(&facts["fields"]).filter(|field| field["bitField"] == false) {
            let member = field["name"].as_str().unwrap();
            compare(format!("8 * offsetof({name}, {member})"), number(&field["offsetBits"]));
            compare(format!("8 * sizeof((({name} *)0)->{member})"), number(&field["sizeBits"]));
        }
    }
    world.write("main.cpp", format!("#include \"h.h\"\nint main() {{\n{program}}}"));
    world.tool(CLANG, &["-std=c++17", "-w", "-fno-access-control", "main.cpp", "-o", "main"]);
    assert_eq!(world.tool(world.path("main").to_str().unwrap(), &[]), expected);
    assert!(
        expected.contains("offsetof(struct stat, st_size) 384") && expected.lines().count() > 500
    );
}
