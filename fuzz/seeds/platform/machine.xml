<p xmlns="u"><?a b?><Property name="numCores"><value><![CDATA[1]]>&#50;</value></Property></p>
