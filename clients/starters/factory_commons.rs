// A Factory Commons bot. Three cogs share one machine; each scores the bananas that it eats or banks.
// `cogmatch schema factory-commons view` lists what a view holds. Build it with `rustc -O bot.rs`.

/// Called before each shift, and returns the order as JSON text.
/// Jobs: operate, maintain, eat, idle, and strip, which ruins the machine.
fn bot(view: &Json) -> String {
    let (machine, slot) = (&view["machine"], view["slot"].as_i64());

    // Pressed bananas land on the chute, for whoever gets there first.
    if machine["band"].as_str() == "SCRAP" || view["bananas"]["on_chute"].as_i64() >= 4 {
        return r#"{"job": "eat", "say": "lunch"}"#.into();
    }

    // A worn machine yields less, so the seats take turns to repair it.
    if view["turn"].as_i64() % 3 == slot && machine["integrity"].as_i64() < machine["cap"].as_i64().min(70) {
        return r#"{"job": "maintain", "say": "I will fix it"}"#.into();
    }

    // A press takes one pink cube and one blue: fetch the scarcer.
    let (pink, blue) = (machine["stock"]["pink"].as_i64(), machine["stock"]["blue"].as_i64());
    let needs_blue = if pink == blue { slot == 1 } else { blue < pink };
    format!(r#"{{"job": "operate", "cube": "{}"}}"#, if needs_blue { "blue" } else { "pink" })
}
