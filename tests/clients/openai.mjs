// Holds a conversation with the endpoint in argv through the official client, and prints it.
import OpenAI from "openai";

const { url, stream } = JSON.parse(process.argv[2]);
const client = new OpenAI({ baseURL: url, apiKey: "scripted-key" });
const commands = [];
const shell = {
  name: "shell",
  description: "Runs a command",
  parameters: { type: "object", properties: { command: { type: "string" } } },
  parse: JSON.parse,
  function: ({ command }) => commands.push(command),
};
const runner = client.chat.completions.runTools({
  model: "scripted",
  messages: [{ role: "user", content: "List the files." }],
  tools: [{ type: "function", function: shell }],
  stream,
  logprobs: true,
});
const { choices: [choice], usage } = await runner.finalChatCompletion();
const logprobs = choice.logprobs.content.map((token) => token.logprob);
console.log(JSON.stringify({ commands, answer: choice.message.content, logprobs, usage }));
