// Package clusterspec interprets a cluster's spec: it parses text into types and fills in defaults. It is pure.
package clusterspec
