// A Common Pot bot. It gives its whole wage for as long as the pot pays at least that much back.

function bot(view) {
  const isRepaid = view.turn === 1 || view.pot >= 4 * view.wage;
  return { give: isRepaid ? view.wage : 0 };
}
