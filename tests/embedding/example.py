"""python example.py MODEL 'What is the capital of Italy?'"""

import json
import sqlite3
import sys

import sqlite_waste

model, prompt = sys.argv[1:]

db = sqlite3.connect(":memory:")
sqlite_waste.load(db)
db.execute("SELECT waste_attach(?)", [model])
options = json.dumps({"max_tokens": 16})
print(db.execute("SELECT waste_generate(?, ?)", [prompt, options]).fetchone()[0])
