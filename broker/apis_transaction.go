package broker

func transactionAPIs() []api { return nil }
