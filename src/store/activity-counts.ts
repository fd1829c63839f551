/** How far back the charts go, and so how long `activity_counts` keeps a period. */

/** The most hours or days in a chart of the whole service. */
export const MAX_PERIODS = 168;
/** The days in a definition's chart. */
export const DAYS_OF_DEFINITION = 30;
