import { readFileSync } from "node:fs";
import { Validator } from "@seriousme/openapi-schema-validator";

const validator = new Validator();
const verdict = await validator.validate(JSON.parse(readFileSync(JSON.parse(process.argv[2]), "utf8")));
if (verdict.valid) validator.resolveRefs();
console.log(JSON.stringify(verdict));
