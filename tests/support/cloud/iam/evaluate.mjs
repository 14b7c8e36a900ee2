// Answers each line of JSON, a simulation, with a line that holds iam-simulate's decision.
import { createInterface } from "node:readline";
import { runSimulation } from "@cloud-copilot/iam-simulate";

for await (const line of createInterface({ input: process.stdin })) {
  const answer = await runSimulation({ serviceControlPolicies: [], resourceControlPolicies: [], ...JSON.parse(line) }, {});
  console.log(JSON.stringify({ decision: answer.overallResult, errors: answer.errors }));
}
