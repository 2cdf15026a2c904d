#![allow(clippy::unwrap_used, reason = "a failed step should fail the test")]

mod following;
mod parsing;

fn object(name: &str, address: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Service\nmetadata:\n  name: {name}\nspec:\n  clusterIP: {address}\n"
    )
}
