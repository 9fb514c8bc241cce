package compare

var sizeRows []row
