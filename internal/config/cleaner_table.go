package config

// CleanerSettings holds the settings of the cleaner table.
type CleanerSettings struct{}

var cleanerTable = []*setting{}
