// Needs Node 22.13 or later.
//
//     node example.mjs "$(pkg-config --variable=extension waste)" MODEL 'What is the capital of Italy?'
import { DatabaseSync } from "node:sqlite";

const [extension, model, prompt] = process.argv.slice(2);

const db = new DatabaseSync(":memory:", { allowExtension: true });
db.loadExtension(extension);
db.enableLoadExtension(false);
db.prepare("SELECT waste_attach(?)").get(model);
const options = JSON.stringify({ max_tokens: 16 });
console.log(db.prepare("SELECT waste_generate(?, ?) AS reply").get(prompt, options).reply);
db.close();
