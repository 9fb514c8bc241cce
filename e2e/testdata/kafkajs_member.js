// A member of a group, as groups_test.go describes one. Arguments: BROKER GROUP TOPIC.
const { Kafka, logLevel } = require("kafkajs");

const [broker, groupId, topic] = process.argv.slice(2);

// KafkaJS logs even a rebalance as an error, and by default to standard output.
const logCreator = () => ({ log }) => console.error(JSON.stringify(log));
const kafka = new Kafka({ brokers: [broker], logLevel: logLevel.WARN, logCreator });
const consumer = kafka.consumer({ groupId, heartbeatInterval: 200, maxWaitTimeInMs: 100 });

consumer.on(consumer.events.CRASH, ({ payload }) => {
  console.error(payload.error);
  process.exit(1);
});
process.once("SIGTERM", () => consumer.disconnect());

async function main() {
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => console.log(message.value.toString()) });
}

main();
