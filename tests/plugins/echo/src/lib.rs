use cattery_sdk::prelude::*;

#[plugin]
impl Echo {
    /// Returns its argument.
    #[tool]
    fn echo(value: Value) -> Value {
        value
    }
}
