-- weir.kafka.
return {
  producer = require("weir.kafka.producer").new,
  consume = require "weir.kafka.consume",
}
