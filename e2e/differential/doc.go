// Package differential compares Weir's answers with Apache Kafka's. It has only tests, behind the
// build tag e2e.
//
// A sequence is one scenario under one seed. It sends each request to both brokers, compares the two
// answers field by field, and chooses what to send next from its seed and Kafka's answers. Sequences
// run side by side on the same brokers, each under names of its own.
//
// Kafka 4.4 judges every version that it serves, and Kafka 3.9 the older ones. A second Kafka 4.4 and Weir
// have SASL and ACLs. On those, strangers and users with few rights send every version of every API.
//
// No comparison is ever repeated. Where a broker acts after it has answered, the sequence waits for
// that effect with requests that are not compared, and then goes on.
//
// What must differ is mapped: ids (ids_test.go), and addresses, clock readings, message texts and the
// order of sets (comparer_test.go). Any other difference fails the test unless a rule of rules_test.go
// allows it, and docs/compatibility.md must give the reason for each rule.
//
// To add a scenario, add a row to the table in differential_test.go. self_test.go checks the comparison itself.
//
// To run one sequence again, and see its requests:
//
//	go test -tags e2e ./e2e/differential -v -run 'TestAnswersMatchKafka/4.4/log-3$'
package differential
