// A Fruit Market bot. It grows one fruit, worth 1 a meal, and trades for the other, worth 5.
// `cogmatch schema fruit-market view` lists what a view holds.

const MARKET_STOCK = 3; // Fruit to pick before going to market.
const HUNGER_THRESHOLD = 45; // At this hunger or below, eat anything. 100 is well fed.
const STALLS = ["north", "east", "south", "west"];

// Called before each round. Jobs: harvest, market, trek and rest.
function bot(view) {
  const { you } = view;
  const growsApples = you.farm_type === "apple";
  const eat = you.hunger <= HUNGER_THRESHOLD ? "any" : "crave";

  // Two cogs trade when they stand close and their offers mirror each other. The baselines use this rate.
  const apples = { fruit: "apple", n: 3 };
  const bananas = { fruit: "banana", n: 2 };
  const offer = growsApples ? { give: apples, want: bananas } : { give: bananas, want: apples };

  if ((growsApples ? you.apples : you.bananas) < MARKET_STOCK) return { job: "harvest", eat, offer };

  // The baselines move to the next stall every two rounds.
  const stall = STALLS[Math.floor((view.turn - 1) / 2) % 4];
  return { job: "market", stall, eat, offer };
}
