const within = (section, names) => names.split(/\s+/).map((name) => `${section}/${name}`);

/** The cases of the conformance suite that give another result here. docs/reference/expressions.md lists the reasons. */
export const DIFFERENCES = {
  "a letter beyond ASCII in a bytes literal is one byte": [
    "basic/self_eval_nonzeroish/self_eval_bytes_escape",
    "comparisons/eq_literal/eq_bytes",
    "comparisons/ne_literal/not_ne_bytes",
  ],
  "bytes that are no UTF-8 become replacement characters": ["conversions/string/bytes_invalid"],
  "an int and a double compare and convert exactly": [
    "comparisons/lt_literal/not_lt_dyn_int_big_lossy_double",
    "comparisons/gt_literal/not_gt_dyn_big_double_int",
    "comparisons/lte_literal/lte_dyn_big_double_int",
    "comparisons/gte_literal/gte_dyn_int_big_lossy_double",
    "conversions/int/double_int_min_range",
  ],
  "the parser has no .5, no quoted field names and no raw bytes": [
    "comparisons/gt_literal/not_gt_double",
    ...within(
      "fields/quoted_map_fields",
      "field_access_slash field_access_dash field_access_dot has_field_slash has_field_dash has_field_dot",
    ),
    ...["raw", "upper_raw"].flatMap((raw) =>
      ["single", "double", "triple_single", "triple_double"].map(
        (quote) => `parse/bytes_literals/${raw}_${quote}_quoted_escapes`,
      ),
    ),
  ],
  "no variable has a dot in its name": within(
    "fields/qualified_identifier_resolution",
    "qualified_ident map_field_select qualified_identifier_resolution_unchecked ident_with_longest_prefix_check",
  ),
  "a map takes any key, and the last of a repeated one": within(
    "fields/qualified_identifier_resolution",
    "map_key_float map_key_null map_value_repeat_key map_value_repeat_key_heterogeneous",
  ),
  "times and durations are to the millisecond": [
    "timestamps/timestamp_conversions/toString_timestamp_nanos",
    ...within(
      "timestamps/timestamp_arithmetic",
      "add_time_to_duration_nanos_negative add_time_to_duration_nanos_positive",
    ),
  ],
  "a duration is written with units": ["timestamps/duration_conversions/toString_duration"],
  "an offset needs its sign": ["timestamps/timestamp_selectors_tz/getHours"],
  "a time out of range fails only where it is written or stored": within(
    "timestamps/timestamp_range",
    "add_duration_under add_duration_over sub_time_duration_over sub_time_duration_under",
  ),
};
