package broker_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-mq/weir/broker"
)

// A broker on a free port, for any Kafka client. In a test, give it t.TempDir().
func ExampleStart() {
	dir, err := os.MkdirTemp("", "weir")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	b, err := broker.Start(broker.Config{DataDir: dir, Listen: "127.0.0.1:0"})
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = b.Close() }()

	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.AllowAutoTopicCreation(), kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("greetings"))
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	ctx := context.Background()
	if err := client.ProduceSync(ctx, &kgo.Record{Topic: "greetings", Value: []byte("hello")}).FirstErr(); err != nil {
		log.Panic(err)
	}
	for _, record := range client.PollFetches(ctx).Records() {
		fmt.Printf("%s\n", record.Value)
	}
	// Output: hello
}
