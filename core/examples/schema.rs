//! Prints the JSON Schemas of the wire types, for `cargo xtask types`.

fn main() {
    println!("{}", farebox_core::internals::json::to_json(&farebox_core::schema::definitions()));
}
