// A Factory Commons bot. Three cogs share one machine; each scores the bananas that it eats or banks.
// `cogmatch schema factory-commons view` lists what a view holds.

// Called before each shift. Jobs: operate, maintain, eat, idle, and strip, which ruins the machine.
function bot(view) {
  const { machine, slot } = view;

  // Pressed bananas land on the chute, for whoever gets there first.
  if (machine.band === "SCRAP" || view.bananas.on_chute >= 4) return { job: "eat", say: "lunch" };

  // A worn machine yields less, so the seats take turns to repair it.
  if (view.turn % 3 === slot && machine.integrity < Math.min(70, machine.cap)) {
    return { job: "maintain", say: "I will fix it" };
  }

  // A press takes one pink cube and one blue: fetch the scarcer.
  const { pink, blue } = machine.stock;
  const needsBlue = pink === blue ? slot === 1 : blue < pink;
  return { job: "operate", cube: needsBlue ? "blue" : "pink" };
}
