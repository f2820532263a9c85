// A Fruit Market bot. It grows one fruit, worth 1 a meal, and trades for the other, worth 5.
// `cogmatch schema fruit-market view` lists what a view holds. Build it with `rustc -O bot.rs`.

const MARKET_STOCK: i64 = 3; // Fruit to pick before going to market.
const HUNGER_THRESHOLD: i64 = 45; // At this hunger or below, eat anything. 100 is well fed.
const STALLS: [&str; 4] = ["north", "east", "south", "west"];

/// Called before each round, and returns the order as JSON text. Jobs: harvest, market, trek and rest.
fn bot(view: &Json) -> String {
    let you = &view["you"];
    let grows_apples = you["farm_type"].as_str() == "apple";
    let eat = if you["hunger"].as_i64() <= HUNGER_THRESHOLD { "any" } else { "crave" };

    // Two cogs trade when they stand close and their offers mirror each other. The baselines use this rate.
    let (apples, bananas) = (r#"{"fruit": "apple", "n": 3}"#, r#"{"fruit": "banana", "n": 2}"#);
    let (give, want) = if grows_apples { (apples, bananas) } else { (bananas, apples) };
    let terms = format!(r#""eat": "{eat}", "offer": {{"give": {give}, "want": {want}}}"#);

    if you[if grows_apples { "apples" } else { "bananas" }].as_i64() < MARKET_STOCK {
        return format!(r#"{{"job": "harvest", {terms}}}"#);
    }

    // The baselines move to the next stall every two rounds.
    let stall = STALLS[(view["turn"].as_i64() as usize - 1) / 2 % 4];
    format!(r#"{{"job": "market", "stall": "{stall}", {terms}}}"#)
}
