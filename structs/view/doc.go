// Package view holds what is computed from the records for a reader: statuses, summaries,
// pages, previews, and the explanations of what waits. None of it is stored.
package view
