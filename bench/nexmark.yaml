# Nexmark's queries, by their usual numbers, as Spark's streaming model can express them. nexmark.py makes each a pipeline.
#
# Left out: q6 averages the last ten results of an aggregate, which takes a second aggregate over updates, and q12 goes
# by the clock, so that no two runs agree. A running result (`updates`) is emitted for each batch in which it changes.
sources:
  person:
    type: files
    path: data/person
    format: json
    schema: >-
      id BIGINT, name STRING, email_address STRING, credit_card STRING, city STRING, state STRING,
      date_time TIMESTAMP, extra STRING
    max_files_per_trigger: 2
    watermark: {column: date_time, delay: 4 seconds}
  auction:
    type: files
    path: data/auction
    format: json
    schema: >-
      id BIGINT, item_name STRING, description STRING, initial_bid BIGINT, reserve BIGINT, date_time TIMESTAMP,
      expires TIMESTAMP, seller BIGINT, category BIGINT, extra STRING
    max_files_per_trigger: 2
    watermark: {column: date_time, delay: 4 seconds}
  bid:
    type: files
    path: data/bid
    format: json
    schema: auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, date_time TIMESTAMP, extra STRING
    max_files_per_trigger: 2
    watermark: {column: date_time, delay: 4 seconds}

tables:
  side_input: {type: files, path: data/side_input, format: json, schema: "key BIGINT, value STRING"}

queries:
  q0: # Pass through.
    sql: SELECT auction, bidder, price, date_time, extra FROM bid
  q1: # Prices in another currency.
    sql: SELECT auction, bidder, 0.908 * price AS price, date_time, extra FROM bid
  q2: # Bids on some auctions.
    sql: SELECT auction, price FROM bid WHERE auction % 123 = 0
  q3: # Who sells in one category, in three states.
    sql: |
      SELECT p.name, p.city, p.state, a.id
      FROM auction a JOIN person p ON a.seller = p.id
      WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')
  q4: # The mean winning price by category. For each 10 seconds, since chained aggregates cannot give a running one.
    sql: |
      WITH offers AS (
        SELECT a.id, a.category, a.date_time, b.price
        FROM auction a JOIN bid b ON a.id = b.auction AND b.date_time >= a.date_time
          AND b.date_time <= a.date_time + INTERVAL 1 SECOND AND b.date_time <= a.expires
      ), won AS (
        SELECT window(date_time, '10 seconds') AS span, id, category, max(price) AS price
        FROM offers GROUP BY window(date_time, '10 seconds'), id, category
      )
      SELECT span.start AS start, category, round(avg(price), 2) AS mean_price FROM won GROUP BY span, category
  q5: # The auction with the most bids in each sliding window; of equals, the newest.
    sql: |
      WITH counts AS (
        SELECT window AS span, auction, count(*) AS bids FROM bid GROUP BY window(date_time, '10 seconds', '2 seconds'), auction
      )
      SELECT start, hot.auction, hot.bids
      FROM (SELECT span.start AS start, max(struct(bids, auction)) AS hot FROM counts GROUP BY span)
  q7: # The highest bid of each 10 seconds; of equals, one.
    sql: |
      SELECT top.auction, top.price, top.bidder, top.date_time, top.extra
      FROM (SELECT max(struct(price, auction, bidder, date_time, extra)) AS top FROM bid GROUP BY window(date_time, '10 seconds'))
  q8: # People who opened an auction in the 10 seconds in which they joined.
    sql: |
      WITH joined AS (SELECT id, name, window AS span FROM person GROUP BY window(date_time, '10 seconds'), id, name),
           selling AS (SELECT seller, window AS span FROM auction GROUP BY window(date_time, '10 seconds'), seller)
      SELECT j.id, j.name, j.span.start AS start FROM joined j JOIN selling s ON j.id = s.seller AND j.span = s.span
  q9: # The winning bid of each auction. All end within a second, which bounds the join's state.
    sql: |
      WITH offers AS (
        SELECT a.id, a.item_name, a.seller, a.category, a.date_time, b.price, b.bidder
        FROM auction a JOIN bid b ON a.id = b.auction AND b.date_time >= a.date_time
          AND b.date_time <= a.date_time + INTERVAL 1 SECOND AND b.date_time <= a.expires
      )
      SELECT id, item_name, seller, category, date_time, best.price, best.bidder
      FROM (SELECT id, item_name, seller, category, date_time, max(struct(price, bidder)) AS best
            FROM offers GROUP BY id, item_name, seller, category, date_time)
  q10: # A log in folders by day and minute.
    sql: |
      SELECT auction, bidder, price, date_time, extra,
             date_format(date_time, 'yyyy-MM-dd') AS day, date_format(date_time, 'HH-mm') AS minute
      FROM bid
    sink: {partition_by: [day, minute]}
  q11: # Bids in each session of a bidder.
    sql: |
      SELECT bidder, count(*) AS bids, session_window.start AS start, session_window.end AS finish
      FROM bid GROUP BY session_window(date_time, '10 seconds'), bidder
  q13: # A lookup in a table.
    sql: SELECT b.auction, b.bidder, b.price, b.date_time, s.value FROM bid b JOIN side_input s ON b.auction % 10000 = s.key
  q14: # Calculations.
    sql: |
      SELECT auction, bidder, 0.908 * price AS price,
             CASE WHEN hour(date_time) BETWEEN 8 AND 18 THEN 'day'
                  WHEN hour(date_time) <= 6 OR hour(date_time) >= 20 THEN 'night' ELSE 'other' END AS time_of_day,
             date_time, extra, length(extra) - length(replace(extra, 'c', '')) AS c_count
      FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000
  q15: # Bids, bidders and auctions of each day, by price. A stream has no count(DISTINCT), so sets stand in.
    updates: true
    sql: |
      SELECT date_format(date_time, 'yyyy-MM-dd') AS day, count(*) AS bids,
             count_if(price < 10000) AS low_bids, count_if(price >= 1000000) AS high_bids,
             size(collect_set(bidder)) AS bidders, size(collect_set(if(price >= 1000000, bidder, NULL))) AS high_bidders,
             size(collect_set(auction)) AS auctions, size(collect_set(if(price >= 1000000, auction, NULL))) AS high_auctions
      FROM bid GROUP BY 1
  q16: # The same for each channel.
    updates: true
    sql: |
      SELECT channel, date_format(date_time, 'yyyy-MM-dd') AS day, max(date_format(date_time, 'HH-mm')) AS minute,
             count(*) AS bids, count_if(price < 10000) AS low_bids, count_if(price >= 1000000) AS high_bids,
             size(collect_set(bidder)) AS bidders, size(collect_set(if(price >= 1000000, bidder, NULL))) AS high_bidders,
             size(collect_set(auction)) AS auctions, size(collect_set(if(price >= 1000000, auction, NULL))) AS high_auctions
      FROM bid GROUP BY 1, 2
  q17: # Prices of each auction and day.
    updates: true
    sql: |
      SELECT auction, date_format(date_time, 'yyyy-MM-dd') AS day, count(*) AS bids,
             count_if(price < 10000) AS low_bids, count_if(price >= 1000000) AS high_bids,
             min(price) AS least, max(price) AS most, round(avg(price), 2) AS mean, sum(price) AS total
      FROM bid GROUP BY 1, 2
  q18: # Each bidder's last bid in each auction.
    updates: true
    sql: |
      SELECT auction, bidder, newest.price, newest.channel, newest.url, newest.date_time, newest.extra
      FROM (SELECT auction, bidder, max(struct(date_time, price, channel, url, extra)) AS newest FROM bid GROUP BY 1, 2)
  q19: # The ten highest bids of each auction.
    updates: true
    sql: |
      SELECT auction, slice(sort_array(collect_list(struct(price, bidder)), false), 1, 10) AS top FROM bid GROUP BY auction
  q20: # Bids with their auction, in one category.
    sql: |
      SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.date_time, b.extra, a.item_name, a.description,
             a.initial_bid, a.reserve, a.expires, a.seller, a.category, a.extra AS auction_extra
      FROM bid b JOIN auction a ON b.auction = a.id WHERE a.category = 10
  q21: # The id of each bid's channel.
    sql: |
      SELECT auction, bidder, price, channel,
             CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
                  ELSE regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id
      FROM bid
      WHERE regexp_extract(url, '(&|^)channel_id=([^&]*)', 2) <> '' OR lower(channel) IN ('apple', 'google', 'facebook', 'baidu')
  q22: # The folders of each bid's address.
    sql: |
      SELECT auction, bidder, price, channel, split_part(url, '/', 4) AS dir1, split_part(url, '/', 5) AS dir2,
             split_part(url, '/', 6) AS dir3
      FROM bid
