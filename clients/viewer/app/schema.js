// A small schema notation for the JSON that the viewer loads.

/** @type {Record<string, {description: string, test: (value: any, seatCount: number) => boolean}>} */
const TYPES = {
  string: { description: "a string", test: (value) => typeof value === "string" },
  boolean: { description: "true or false", test: (value) => typeof value === "boolean" },
  integer: { description: "an integer", test: (value) => Number.isInteger(value) },
  count: { description: "an integer of 0 or more", test: (value) => Number.isInteger(value) && value >= 0 },
  slot: {
    description: "the slot of a seat",
    test: (value, seatCount) => Number.isInteger(value) && value >= 0 && value < seatCount,
  },
};

/**
 * Throw an error that names `path` unless `value` matches `schema`, which is one of:
 * - a key of TYPES;
 * - a Set of the allowed values;
 * - an array of one schema, for a list of any length, or of several, for a tuple;
 * - an object of schemas. A key that ends in `?` may be missing or null.
 * @param {any} value @param {any} schema @param {string} path
 */
export function checkSchema(value, schema, path, seatCount = 0) {
  if (value === undefined) throw new Error(`${path} is missing`);
  if (typeof schema === "string") {
    const { description, test } = TYPES[schema];
    if (!test(value, seatCount)) throw new Error(`${path} should be ${description}`);
  } else if (schema instanceof Set) {
    if (!schema.has(value)) throw new Error(`${path} should be one of ${[...schema].join(", ")}`);
  } else if (Array.isArray(schema)) {
    if (!Array.isArray(value)) throw new Error(`${path} should be a list`);
    const isTuple = schema.length > 1;
    for (const index of (isTuple ? schema : value).keys())
      checkSchema(value[index], schema[isTuple ? index : 0], `${path}[${index}]`, seatCount);
  } else {
    if (typeof value !== "object" || value === null) throw new Error(`${path} should be an object`);
    for (const key in schema) {
      const name = key.replace(/\?$/, "");
      if (name === key || (value[name] ?? null) !== null)
        checkSchema(value[name], schema[key], `${path}.${name}`, seatCount);
    }
  }
}

/** Return the schema of an object whose fields, `names`, all match `schema`. @param {unknown} schema @param {string[]} names */
export function defineFields(schema, ...names) {
  return Object.fromEntries(names.map((name) => [name, schema]));
}
